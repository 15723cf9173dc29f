package decode

import (
	"errors"
	"fmt"
	"io"

	"github.com/gtrace/gtrace/internal/oa"
)

func newRecordingReader(in io.Reader) (*Reader, error) {
	recording, err := oa.OpenRecording(in)
	if err != nil {
		return nil, err
	}
	return &Reader{recording: recording, position: recording.Position()}, nil
}

func (r *Reader) readRecording() (*Event, error) {
	e, err := r.recording.Next()
	r.position = r.recording.Position()
	if _, damaged := errors.AsType[*oa.DamageError](err); damaged {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return e, err
}
