package export_test

import (
	"errors"
	"io"
	"log"
	"os"

	"github.com/gtrace/gtrace/decode"
	"github.com/gtrace/gtrace/export"
)

// This converts a capture on standard input to a Perfetto trace on standard output.
func Example() {
	events, err := decode.NewReader(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	trace, err := export.NewWriter(export.Perfetto, os.Stdout)
	for err == nil {
		var e *decode.Event
		if e, err = events.Read(); err == nil {
			err = trace.Write(e)
		}
	}
	if errors.Is(err, io.EOF) {
		err = trace.Close()
	}
	if err != nil {
		log.Fatal(err)
	}
}
