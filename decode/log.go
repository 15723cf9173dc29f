package decode

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/gtrace/gtrace/decode/internal/kfd"
	"github.com/gtrace/gtrace/internal/capture"
	"github.com/gtrace/gtrace/internal/smi"
)

// maxPreamble is how much other output may come before a log's first event.
const maxPreamble = 256 << 20

func newLogReader(in *bufio.Reader) (*Reader, error) {
	file, err := smi.Open(in, maxPreamble)
	if errors.Is(err, smi.ErrNoEvents) {
		return nil, fmt.Errorf("%w, and holds %w", capture.ErrNotCapture, err)
	} else if err != nil {
		return nil, err
	}
	r := new(Reader)
	r.log = kfd.NewLog(&r.decoder.job, file)
	r.advance()
	return r, nil
}

// SinceBoot reports whether the input is a log of AMD's driver or an i915-perf recording. The times
// of its events, and Position, then count from the machine's boot.
func (r *Reader) SinceBoot() bool { return r.log != nil || r.recording != nil }

func (r *Reader) stepLog() error {
	err := r.log.Step()
	if r.done = err != nil; errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
