package handoff

import (
	"io"
	"net/http"
	"strconv"
)

// A handler serves one file to one origin.
type handler struct {
	host, origin, path string
	file               io.ReaderAt
	size               int64
	// fetched gets a value when the file's last byte has been sent.
	fetched chan struct{}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Another Host means that some site has pointed its own name at loopback.
	if r.Host != h.host || r.Header.Get("Origin") != h.origin {
		http.Error(w, "this trace is for the Perfetto UI only", http.StatusForbidden)
		return
	}
	w.Header().Set("Access-Control-Allow-Origin", h.origin)
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case r.URL.Path != h.path:
		// This also tells the UI that no trace processor is on the port.
		http.NotFound(w, r)
	case r.Method == http.MethodOptions:
		// Some browsers ask before they let a public page reach loopback.
		w.Header().Set("Access-Control-Allow-Private-Network", "true")
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodGet:
		h.send(w)
	default:
		w.Header().Set("Allow", "GET, OPTIONS")
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

// send leaves a download that broke off for the user to try again.
func (h *handler) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(h.size, 10))
	if _, err := io.CopyN(w, io.NewSectionReader(h.file, 0, h.size), h.size); err != nil {
		return
	}
	if err := http.NewResponseController(w).Flush(); err != nil {
		return
	}
	select {
	case h.fetched <- struct{}{}:
	default:
	}
}
