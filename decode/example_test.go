package decode_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/gtrace/gtrace/decode"
)

// This prints the first collectives of rank 0.
func Example() {
	capture, err := os.Open("../testdata/captures/train-v1.gtrace")
	if err != nil {
		log.Fatal(err)
	}
	defer capture.Close()

	events, err := decode.NewReader(capture)
	for printed := 0; err == nil && printed < 2; {
		var e *decode.Event
		if e, err = events.Read(); err == nil && e.Kind == decode.KindCollective && e.Comm.Rank.Value == 0 {
			fmt.Println(e.Name, e.Collective.Seq.Value, e.Comm.Name, e.Span.Timing)
			printed++
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		log.Print(err)
	}
	// Output:
	// AllReduce 8 data_parallel bound
	// AllReduce 9 data_parallel bound
}
