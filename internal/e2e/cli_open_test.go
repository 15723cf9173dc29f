//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOpenHandsTheTraceToALocalUI(t *testing.T) {
	ui := httptest.NewServer(http.NotFoundHandler())
	defer ui.Close()
	trace := filepath.Join(t.TempDir(), "my job.pftrace")
	runWell(t, gtraceIn("", "export", sampleCapture(t, 0), "-o", trace))

	for name, input := range map[string]string{"a trace": trace, "a capture": sampleCapture(t, 0)} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			temporary, visited := t.TempDir(), filepath.Join(t.TempDir(), "visited")
			command := exec.CommandContext(ctx, gtrace, "open", "--ui", ui.URL, input)
			command.Env = append(os.Environ(), "TMPDIR="+temporary, "BROWSER=ln -s %s "+visited)
			var messages bytes.Buffer
			command.Stderr = &messages
			stdout, err := command.StdoutPipe()
			must(t, err)
			must(t, command.Start())
			page, _ := bufio.NewReader(stdout).ReadString('\n')
			page = strings.TrimSpace(page)
			address, isLocal := strings.CutPrefix(page, ui.URL+"/#!/?url=")
			if !isLocal || !strings.HasPrefix(address, "http://127.0.0.1:") {
				cancel()
				t.Fatalf("gtrace printed %q, and ended with %v: %s", page, command.Wait(), &messages)
			}
			if !bytes.Equal(fetchAsUI(t, ui.URL, address), contentOf(t, trace)) {
				t.Error("the UI got other bytes than export writes")
			}
			must(t, command.Wait())
			if opened, err := os.Readlink(visited); opened != page {
				t.Errorf("the browser got %q, want %q: %v", opened, page, err)
			}
			if left := namesIn(t, temporary); left != nil {
				t.Errorf("temporary files are left: %q", left)
			}
		})
	}
}

func fetchAsUI(t *testing.T, origin, address string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	must(t, err)
	request.Header.Set("Origin", origin)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	must(t, err)
	defer response.Body.Close()
	if allowed := response.Header.Get("Access-Control-Allow-Origin"); response.StatusCode != http.StatusOK || allowed != origin {
		t.Fatalf("%s, for origin %q", response.Status, allowed)
	}
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return body
}
