// Command screenshot saves a picture of a trace as Perfetto's UI shows it.
//
//	go run ./internal/testbed/traceproc/screenshot -from 20ms -to 60ms TRACE OUT.png
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/gtrace/gtrace/internal/testbed/traceproc"
)

func main() {
	var view traceproc.View
	flag.DurationVar(&view.From, "from", 0, "left edge, from the start of the trace")
	flag.DurationVar(&view.To, "to", 0, "right edge (default: the end of the trace)")
	flag.StringVar(&view.Select, "select", "", "select the first slice in view that meets this SQL `condition`")
	flag.BoolVar(&view.Details, "details", false, "show the panel that describes the selected slice")
	flag.IntVar(&view.Expand, "expand", 0, "how many groups to expand (default: all)")
	flag.IntVar(&view.Width, "width", 1400, "width of the window")
	flag.Float64Var(&view.Scale, "scale", 1, "pixels of the picture for each pixel of the window")
	timeout := flag.Duration("timeout", 3*time.Minute, "give up after this long")
	flag.Parse()
	if flag.NArg() != 2 {
		fmt.Fprintln(os.Stderr, "usage: screenshot [flags] TRACE OUT.png")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(flag.Arg(0), flag.Arg(1), view, *timeout); err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
}

func run(trace, out string, view traceproc.View, timeout time.Duration) error {
	ui, err := traceproc.ServeUI()
	if err != nil {
		return err
	}
	defer ui.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	page, err := ui.OpenFile(ctx, trace)
	if err != nil {
		return err
	}
	defer page.Close()
	picture, err := page.Screenshot(view)
	if err != nil {
		return err
	}
	return os.WriteFile(out, picture, 0o644)
}
