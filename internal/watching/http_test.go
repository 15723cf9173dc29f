//go:build linux

package watching

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestOnlyALocalProgramGetsADumpAndNotTooOften(t *testing.T) {
	dumps := 0
	handler := newHandler(prometheus.NewRegistry(), func() bool { return false }, func(context.Context) (string, error) {
		dumps++
		return "path", nil
	})
	// The requests go straight to the handler, over no network.
	for _, c := range []struct {
		method, path, peer, header string
		status                     int
	}{
		{"GET", "/healthz", "127.0.0.1:1", "Accept", http.StatusServiceUnavailable},
		{"GET", "/dump", "127.0.0.1:1", "Accept", http.StatusMethodNotAllowed},
		{"POST", "/dump", "127.0.0.1:1", "Origin", http.StatusForbidden},
		{"POST", "/dump", "127.0.0.1:1", "Sec-Fetch-Site", http.StatusForbidden},
		{"POST", "/dump", "192.0.2.1:1", "Accept", http.StatusForbidden},
		{"POST", "/dump", "[::1]:1", "Accept", http.StatusOK},
		{"POST", "/dump", "127.0.0.1:1", "Accept", http.StatusTooManyRequests},
	} {
		request, response := httptest.NewRequestWithContext(t.Context(), c.method, c.path, nil), httptest.NewRecorder()
		request.RemoteAddr = c.peer
		request.Header.Set(c.header, "null")
		if handler.ServeHTTP(response, request); response.Code != c.status {
			t.Errorf("%+v gave %d", c, response.Code)
		}
	}
	if dumps != 1 {
		t.Errorf("%d dumps", dumps)
	}
}
