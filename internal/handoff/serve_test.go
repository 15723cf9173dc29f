package handoff

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	anyPort = "127.0.0.1:0"
	// testUI is only ever compared with headers.
	testUI = "https://ui.test"
)

func writeTrace(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my run #1 & more.pftrace")
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// serve starts Serve, and returns the URL to visit, the trace's URL in that, and Serve's result.
func serve(ctx context.Context, t *testing.T, path, ui string) (visit, trace string, result <-chan error) {
	t.Helper()
	opened, done := make(chan string, 1), make(chan error, 1)
	go func() {
		done <- Serve(ctx, Options{Path: path, UI: ui, Listen: anyPort, Opened: func(url string) { opened <- url }})
	}()
	select {
	case visit = <-opened:
	case err := <-done:
		t.Fatal(err)
	}
	_, trace, _ = strings.Cut(visit, "/#!/?url=")
	return visit, trace, done
}

// fetch reads at most limit bytes of the answer.
func fetch(t *testing.T, method, url, origin, host string, limit int64) (status int, header http.Header, body []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Host = host
	if origin != "" {
		request.Header.Set("Origin", origin)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, limit)); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, response.Header, body
}

func TestOnlyAWholeFetchByTheUIEndsServing(t *testing.T) {
	// It has to be larger than the sockets' buffers for a download to break off.
	content := bytes.Repeat([]byte("trace..."), 8<<20)
	_, url, result := serve(t.Context(), t, writeTrace(t, content), "https://UI.test:443")
	server := url[:len("http://")+strings.Index(url[len("http://"):], "/")]

	for _, test := range []struct {
		name, method, url, origin, host string
		want                            int
	}{
		{"another origin", "GET", url, "https://other.test", "", 403},
		{"no origin", "GET", url, "", "", 403},
		{"another host name", "GET", url, testUI, "other.test", 403},
		{"the file's name alone", "GET", server + "/" + filepath.Base(url), testUI, "", 404},
		{"the UI's search for a trace processor", "POST", server + "/status", testUI, "", 404},
		{"a preflight", "OPTIONS", url, testUI, "", 204},
		{"HEAD", "HEAD", url, testUI, "", 405},
		{"a download that breaks off", "GET", url, testUI, "", 200},
	} {
		status, _, body := fetch(t, test.method, test.url, test.origin, test.host, 100)
		if status != test.want || bytes.HasPrefix(content, body) && len(body) > 0 && status != http.StatusOK {
			t.Errorf("%s: status %d, body %q", test.name, status, body)
		}
	}

	_, header, body := fetch(t, "GET", url, testUI, "", 1<<30)
	if !bytes.Equal(body, content) || header.Get("Access-Control-Allow-Origin") != testUI {
		t.Errorf("got %d of %d bytes, with %v", len(body), len(content), header)
	}
	if err := <-result; err != nil {
		t.Error(err)
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, _, result := serve(ctx, t, writeTrace(t, nil), testUI)
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	busy, err := net.Listen("tcp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	path := writeTrace(t, nil)
	for want, o := range map[string]Options{
		"stop the program that has the port": {Path: path, UI: testUI, Listen: busy.Addr().String()},
		"not a loopback address":             {Path: path, UI: testUI, Listen: "9001"},
		"not the address of a Perfetto UI":   {Path: path, UI: "ui.test", Listen: anyPort},
		"no such file":                       {Path: path + ".gone", UI: testUI, Listen: anyPort},
		"is not a file":                      {Path: t.TempDir(), UI: testUI, Listen: anyPort},
	} {
		if err := Serve(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
