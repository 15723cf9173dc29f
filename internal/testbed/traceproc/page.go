package traceproc

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

//go:embed page.js
var pageScript string

const (
	defaultWidth = 1400
	minHeight    = 600
	maxHeight    = 8000
)

// A Page is a browser that shows a trace in the UI. The browser ends with the context that opened it.
type Page struct{ browser *browser }

// OpenFile shows a trace.
func (ui *UI) OpenFile(ctx context.Context, path string) (*Page, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	ui.trace.Store(path)
	return ui.Open(ctx, ui.URL+"/#!/?url="+ui.URL+tracePath)
}

// Open visits a URL of the UI and waits until it shows a trace. The browser can reach the UI and the
// loopback servers of the caller's that are listed, each as host:port, and nothing else.
func (ui *UI) Open(ctx context.Context, url string, servers ...string) (*Page, error) {
	own := ui.server.Listener.Addr().String()
	b, err := startBrowser(ctx, own, append([]string{own}, servers...))
	if err != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	p := &Page{b}
	if err := p.visit(url); err != nil {
		p.Close()
		return nil, fmt.Errorf("open the trace in the UI: %w", errors.Join(err, ctx.Err()))
	}
	return p, nil
}

func (p *Page) visit(url string) error {
	if err := p.browser.call("Page.enable", object{}, nil); err != nil {
		return err
	}
	if err := p.browser.call("Page.addScriptToEvaluateOnNewDocument", object{"source": pageScript}, nil); err != nil {
		return err
	}
	if err := p.resize(defaultWidth, minHeight, 1); err != nil {
		return err
	}
	if err := p.browser.call("Page.navigate", object{"url": url}, nil); err != nil {
		return err
	}
	return p.do(nil, "idle")
}

// Close ends the browser.
func (p *Page) Close() { p.browser.stop() }

// Groups returns the titles of the groups of tracks, from top to bottom.
func (p *Page) Groups() (titles []string, err error) {
	err = p.do(&titles, "groups")
	return titles, err
}

// A View says what a screenshot shows. The zero value is the whole trace with all groups expanded.
type View struct {
	// From and To count from the start of the trace. A To of 0 is its end.
	From, To time.Duration
	// Select is an SQL condition on the slice table. The first such slice in view is selected, which
	// shows its arrows, and with Details the panel that describes it.
	Select  string
	Details bool
	// Expand is how many groups to expand, from the top.
	Expand int
	// Width is in CSS pixels, and Scale is the picture's pixels for each of those.
	Width int
	Scale float64
}

// Screenshot returns a PNG that is as tall as the tracks need. A page is good for one.
func (p *Page) Screenshot(v View) ([]byte, error) {
	width, scale := cmp.Or(v.Width, defaultWidth), cmp.Or(v.Scale, 1)
	var missing int
	var shot struct{ Data []byte }
	for _, step := range []func() error{
		func() error { return p.resize(width, minHeight, scale) },
		func() error { return p.do(nil, "tidy", v.Expand) },
		func() error { return p.do(nil, "zoom", v.From, v.To) },
		func() error {
			if v.Select == "" {
				return nil
			}
			return p.do(nil, "select", v.Select, v.Details)
		},
		func() error { return p.do(nil, "idle") },
		func() error { return p.do(&missing, "missingHeight") },
		func() error { return p.resize(width, min(minHeight+missing, maxHeight), scale) },
		func() error { return p.do(nil, "idle") },
		func() error { return p.browser.call("Page.captureScreenshot", object{}, &shot) },
	} {
		if err := step(); err != nil {
			return nil, fmt.Errorf("take a screenshot: %w", err)
		}
	}
	return shot.Data, nil
}

// do calls a method of the driver in page.js.
func (p *Page) do(result any, method string, args ...any) error {
	encoded, err := json.Marshal(append([]any{}, args...))
	if err != nil {
		return err
	}
	return p.browser.evaluate(fmt.Sprintf("driver.%s(...%s)", method, encoded), result)
}

func (p *Page) resize(width, height int, scale float64) error {
	return p.browser.call("Emulation.setDeviceMetricsOverride",
		object{"width": width, "height": height, "deviceScaleFactor": scale, "mobile": false}, nil)
}
