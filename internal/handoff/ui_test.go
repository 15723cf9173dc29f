//go:build linux

package handoff

import (
	"context"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

func TestTheRealUIFetchesAcrossOrigins(t *testing.T) {
	// The UI also reads Chrome's JSON format.
	const trace = `[{"ph":"M","name":"process_name","pid":7,"args":{"name":"handed over"}},
		{"ph":"X","name":"work","pid":7,"tid":7,"ts":1,"dur":5}]`
	ui, err := traceproc.ServeUI()
	if err != nil {
		t.Fatal(err)
	}
	defer ui.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()

	visit, traceURL, result := serve(ctx, t, writeTrace(t, []byte(trace)), ui.URL)
	server, err := url.Parse(traceURL)
	if err != nil {
		t.Fatal(err)
	}
	page, err := ui.Open(ctx, visit, server.Host)
	if err != nil {
		t.Fatal(err)
	}
	defer page.Close()
	if groups, err := page.Groups(); !slices.Contains(groups, "handed over 7") {
		t.Errorf("the UI shows %q: %v", groups, err)
	}
	if err := <-result; err != nil {
		t.Error(err)
	}
}
