//go:build linux

package cluster

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed"
)

// An APIServer is Kubernetes' own, on loopback. No controller or node acts on what it stores.
type APIServer struct {
	url, token string
	client     *http.Client
}

// StartAPIServer starts one that ends with the test.
func StartAPIServer(t testing.TB) *APIServer {
	t.Helper()
	prefix, err := testbed.Conda("kubernetes", "kubernetes-server=1.34.3", "etcd=3.4.16")
	check(t, err)
	dir := t.TempDir()
	token, store, peers, port := rand.Text(), fmt.Sprint("http://127.0.0.1:", FreePort(t)), fmt.Sprint("http://127.0.0.1:", FreePort(t)), FreePort(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "key"), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "tokens"), []byte(token+",test,test,system:masters\n"), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()
	for _, words := range [][]string{
		{"etcd", "--data-dir=data", "--listen-client-urls=" + store, "--advertise-client-urls=" + store, "--listen-peer-urls=" + peers},
		{"kube-apiserver", "--etcd-servers=" + store, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
			fmt.Sprint("--secure-port=", port), "--endpoint-reconciler-type=none", "--cert-dir=.", "--token-auth-file=tokens",
			"--anonymous-auth=false", "--service-account-issuer=testbed", "--service-account-key-file=key", "--service-account-signing-key-file=key",
			"--allow-privileged", "--disable-admission-plugins=ServiceAccount"}, // a controller would create the account
	} {
		daemon := exec.Command(filepath.Join(prefix, "bin", words[0]), words[1:]...)
		daemon.Dir, daemon.Env, daemon.Stdout, daemon.Stderr = dir, []string{}, log, log
		daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		check(t, daemon.Start())
		t.Cleanup(func() {
			_ = daemon.Process.Kill() // it may have ended
			_ = daemon.Wait()
		})
	}

	roots := x509.NewCertPool()
	server := &APIServer{fmt.Sprint("https://127.0.0.1:", port), token,
		&http.Client{Timeout: timeout, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}}
	for deadline := time.Now().Add(timeout); ; time.Sleep(100 * time.Millisecond) {
		certificate, _ := os.ReadFile(filepath.Join(dir, "apiserver.crt")) // the server has yet to write it
		roots.AppendCertsFromPEM(certificate)
		if _, err = server.request(http.MethodGet, "/readyz", nil); err == nil {
			return server
		}
		if time.Now().After(deadline) {
			output, _ := os.ReadFile(log.Name())
			t.Fatalf("the API server is not ready: %v\n%s", err, output)
		}
	}
}

// Create posts an object as YAML or JSON, and returns it as JSON. An unknown field is an error, and so
// is a warning.
func (s *APIServer) Create(path string, object []byte) ([]byte, error) {
	return s.request(http.MethodPost, path+"?fieldValidation=Strict", object)
}

func (s *APIServer) request(method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/yaml")
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if warning := response.Header.Get("Warning"); response.StatusCode >= http.StatusMultipleChoices || warning != "" {
		return nil, fmt.Errorf("%s %s: %s %s\n%s", method, path, response.Status, warning, answer)
	}
	return answer, err
}

// FreePort returns a port of 127.0.0.1 on which nothing listens.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
