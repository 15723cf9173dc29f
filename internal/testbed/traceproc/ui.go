package traceproc

import (
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
)

// A UI is a copy of Perfetto's UI, served on loopback.
type UI struct {
	// URL is its origin.
	URL    string
	server *httptest.Server
	files  http.Handler
	// trace is the path of the file that OpenFile offers.
	trace atomic.Value
}

const tracePath = "/trace.pftrace"

// ServeUI installs the UI if need be, and serves it until Close.
func ServeUI() (*UI, error) {
	root, err := installUI()
	if err != nil {
		return nil, err
	}
	ui := &UI{files: http.FileServerFS(os.DirFS(root))}
	ui.trace.Store("")
	ui.server = httptest.NewServer(http.HandlerFunc(ui.serve))
	ui.URL = ui.server.URL
	return ui, nil
}

// Close stops the server.
func (ui *UI) Close() { ui.server.Close() }

func (ui *UI) serve(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect || r.URL.IsAbs():
		// The browser takes this server for its proxy. An error status would count as an answer.
		panic(http.ErrAbortHandler)
	case r.URL.Path == "/service_worker.js":
		// It would only copy the whole UI into a cache that is thrown away.
		http.NotFound(w, r)
	case r.URL.Path == tracePath:
		http.ServeFile(w, r, ui.trace.Load().(string))
	default:
		ui.files.ServeHTTP(w, r)
	}
}
