//go:build linux

package probes_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/gtrace/gtrace/probes"
)

// This records ten seconds of a running job. Package decode reads the capture.
func Example() {
	capture, err := os.Create("job.gtrace")
	if err != nil {
		log.Fatal(err)
	}
	defer capture.Close()

	session, err := probes.Attach(probes.Options{PIDs: []int{4812}})
	if err != nil {
		log.Print(err)
		return
	}
	defer session.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := session.Record(ctx, capture); err != nil {
		log.Print(err)
	}
}
