//go:build linux

package watching

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"
)

const (
	maxConnections, maxScrapes = 64, 4
	// requestInterval keeps a loop in a script from pushing out the dumps that matter at once.
	requestInterval = 10 * time.Second
)

type server struct {
	http     *http.Server
	listener net.Listener
	log      zerolog.Logger
}

func listen(address string, handler http.Handler, logger zerolog.Logger) (*server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen, or none", err)
	}
	return &server{listener: netutil.LimitListener(listener, maxConnections), log: logger, http: &http.Server{
		Handler: handler, ErrorLog: log.New(logger, "", 0), MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}}, nil
}

func (s *server) serve() {
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		s.log.Warn().Msgf("the metrics are no longer served: %v", err)
	}
}

// close gives an answer that is on its way a moment.
func (s *server) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _, _ = s.http.Shutdown(ctx), s.http.Close(), s.listener.Close() // nothing is left to do about a failure
}

func newHandler(ofJobs prometheus.Gatherer, isRecording func() bool, dump func(context.Context) (string, error)) http.Handler {
	// These stay out of the textfile, where they would clash with node_exporter's own.
	own := prometheus.NewRegistry()
	own.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{ofJobs, own}, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	routes.Handle("POST /dump", &dumpHandler{dump: dump})
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if isRecording() {
			answer(w, http.StatusOK, "recording")
		} else {
			answer(w, http.StatusServiceUnavailable, "the recorder has fallen silent")
		}
	})
	return routes
}

// answer sends plain text, which no browser takes for anything else.
func answer(w http.ResponseWriter, status int, line string) { http.Error(w, line, status) }

type dumpHandler struct {
	dump  func(context.Context) (path string, err error)
	mutex sync.Mutex
	last  time.Time
}

func (h *dumpHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !peer.Addr().IsLoopback() {
		answer(w, http.StatusForbidden, "ask for a dump from this machine, over loopback")
		return
	}
	// A browser adds these and no page can prevent it. Its own origin is refused too, since a page can
	// point its name at loopback.
	if r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil || r.Header["Referer"] != nil {
		answer(w, http.StatusForbidden, "a web page cannot ask for a dump: use curl -X POST")
		return
	}
	if wait := h.takeTurn(); wait > 0 {
		seconds := strconv.Itoa(int(math.Ceil(wait.Seconds())))
		w.Header().Set("Retry-After", seconds)
		answer(w, http.StatusTooManyRequests, "a dump was just asked for: try again in "+seconds+" s")
		return
	}
	if path, err := h.dump(r.Context()); err != nil {
		answer(w, http.StatusInternalServerError, err.Error())
	} else {
		answer(w, http.StatusOK, path)
	}
}

func (h *dumpHandler) takeTurn() (wait time.Duration) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if wait = time.Until(h.last.Add(requestInterval)); wait <= 0 {
		h.last = time.Now()
	}
	return wait
}
