//go:build linux

package rocm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
)

// Truth returns all that has been logged so far.
func (j *Job) Truth() (Truth, error) { return ReadTruth(j.Dir) }

// TruthAfterGate returns what began between Go and Quit: what a tracer must have seen if it attached
// at the gate.
func (j *Job) TruthAfterGate() (Truth, error) {
	if j.goTime == 0 {
		return Truth{}, errors.New("the gate has not been opened")
	}
	truth, err := j.Truth()
	return truth.between(j.goTime, cmp.Or(j.quitTime, math.MaxInt64)), err
}

func truthPath(dir string) string { return filepath.Join(dir, "truth.jsonl") }

// ReadTruth reads the log in a job's folder.
func ReadTruth(dir string) (Truth, error) {
	log, err := os.ReadFile(truthPath(dir))
	if err != nil {
		return Truth{}, err
	}
	var truth Truth
	log = log[:bytes.LastIndexByte(log, '\n')+1] // a live job may be in the middle of a write
	for line := range bytes.Lines(log) {
		if err := truth.add(line); err != nil {
			return Truth{}, fmt.Errorf("read truth line %q: %w", line, err)
		}
	}
	return truth, nil
}

func (t *Truth) add(line []byte) error {
	record, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(`{"record":"`)), []byte(`"`))
	switch string(record) {
	case "call":
		return appendParsed(&t.Calls, line)
	case "packet":
		return appendParsed(&t.Packets, line)
	case "copy":
		return appendParsed(&t.Copies, line)
	case "stall":
		return appendParsed(&t.Stalls, line)
	}
	return errors.New("unexpected record")
}

func appendParsed[T any](list *[]T, line []byte) error {
	var item T
	err := json.Unmarshal(line, &item)
	*list = append(*list, item)
	return err
}
