//go:build linux

package e2e

import (
	"bytes"
	"testing"

	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/record"
)

// captureOfLongNames has one process, whose threads' names add up to this many megabytes.
func captureOfLongNames(t *testing.T, megabytes uint32) []byte {
	var file bytes.Buffer
	out, err := capture.NewWriter(&file)
	must(t, err)
	write := func(kind record.Kind, thread uint32, tail []byte) {
		out.Append(record.New(record.Envelope{Kind: kind, Process: 1, Thread: thread, Time: 1 + int64(thread)}, nil, tail))
	}
	write(record.Clock, 0, nil)
	write(record.DefineProcess, 0, []byte("{}"))
	name := bytes.Repeat([]byte("a"), 1<<20*2/5)
	for thread := range megabytes * 5 / 2 {
		write(record.DefineThread, thread, name)
		if write(record.Watermark, thread, nil); out.Full() {
			must(t, out.Cut())
		}
	}
	must(t, out.Close())
	return file.Bytes()
}

func TestSmallCaptureThatTakesGigabytesIsRefusedUnlessTheLimitIsRaised(t *testing.T) {
	t.Parallel()
	dir := folderWithEarlierOutputs(t)
	putFile(t, dir, "forged.gtrace", captureOfLongNames(t, 1600))
	wantRefusal(t, typedIn(dir, "export forged.gtrace --skip-damage -o old.jsonl"), 1, "may be forged", "GOMEMLIMIT=4GiB")

	trusting := typedIn(dir, "export forged.gtrace -o new.jsonl")
	trusting.Env = append(trusting.Environ(), "GOMEMLIMIT=4GiB")
	runWell(t, trusting)
}
