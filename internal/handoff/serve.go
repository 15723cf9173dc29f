// Package handoff gives a trace to the Perfetto UI in the user's browser. The browser fetches it
// from loopback, so nothing is uploaded.
package handoff

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

const (
	// DefaultUI is the public Perfetto UI.
	DefaultUI = "https://ui.perfetto.dev"
	// DefaultListen is the one loopback address from which the public UI's content policy lets it fetch.
	DefaultListen = "127.0.0.1:9001"
)

// Options say what to serve, and to whom.
type Options struct {
	// Path is the trace.
	Path string
	// UI is the URL of the Perfetto UI. It defaults to DefaultUI.
	UI string
	// Listen is a loopback address and a port. It defaults to DefaultListen.
	Listen string
	// Opened gets the URL to visit, once the server is ready for the visit.
	Opened func(url string)
}

// Serve offers a trace to the UI. It returns nil once the trace has been fetched whole, and the
// context's error if that ends first.
func Serve(ctx context.Context, o Options) error {
	ui, origin, err := parseUI(cmp.Or(o.UI, DefaultUI))
	if err != nil {
		return err
	}
	file, size, err := openTrace(o.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	listener, err := listen(cmp.Or(o.Listen, DefaultListen))
	if err != nil {
		return err
	}

	h := &handler{
		host: listener.Addr().String(), origin: origin,
		// Other users of the machine can forge any header, but cannot guess this.
		path: "/" + rand.Text() + "/" + unsafeInURL.ReplaceAllString(filepath.Base(o.Path), "_"),
		file: file, size: size, fetched: make(chan struct{}, 1),
	}
	server := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	if o.Opened != nil {
		o.Opened(ui + "#!/?url=http://" + h.host + h.path)
	}

	select {
	case <-h.fetched:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case err := <-failed:
		return fmt.Errorf("serve %s: %w", o.Path, err)
	}
}

// unsafeInURL matches what would have to be escaped twice. The UI shows the name as it is sent.
var unsafeInURL = regexp.MustCompile(`[^\w.-]`)

// CheckUI says whether Serve would accept a UI's address.
func CheckUI(address string) error {
	_, _, err := parseUI(address)
	return err
}

// parseUI returns the UI's page without a fragment, and its origin as a browser writes it.
func parseUI(address string) (page, origin string, err error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", "", fmt.Errorf("%q is not the address of a Perfetto UI: give one like %s", address, DefaultUI)
	}
	defaultPort := ":443"
	if u.Scheme == "http" {
		defaultPort = ":80"
	}
	u.Fragment, u.Path = "", cmp.Or(u.Path, "/")
	return u.String(), u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort), nil
}

func openTrace(path string) (*os.File, int64, error) {
	// Opening a named pipe would block.
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, fmt.Errorf("read the trace: %w", err)
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a file: give the path of a trace", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, fmt.Errorf("read the trace: %w", err)
	}
	return file, info.Size(), nil
}

func listen(address string) (net.Listener, error) {
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address with a port: give one like %s", address, DefaultListen)
	}
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%w: stop the program that has the port (often trace_processor or another gtrace open), "+
			"or use \"Open trace file\" in the Perfetto UI", err)
	}
	return listener, err
}
