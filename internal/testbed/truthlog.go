package testbed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
)

// Truth returns all that a rank has logged so far.
func (j *Job) Truth(rank int) (Truth, error) {
	truth, err := ReadTruth(j.Dir, rank)
	if errors.Is(err, fs.ErrNotExist) && rank >= 0 && rank < j.Options.Ranks {
		return Truth{}, nil // it has made no call yet
	}
	return truth, err
}

// ReadTruth reads a rank's log from a job's folder.
func ReadTruth(dir string, rank int) (Truth, error) {
	log, err := os.ReadFile(truthPath(dir, rank))
	if err != nil {
		return Truth{}, err
	}
	return parseTruth(log)
}

// TruthAfterGate returns what a rank did between Go and Quit: what a tracer must have seen if it
// attached at the gate.
func (j *Job) TruthAfterGate(rank int) (Truth, error) {
	if j.goTime.IsZero() {
		return Truth{}, errors.New("the gate has not been opened")
	}
	end := int64(math.MaxInt64)
	if !j.quitTime.IsZero() {
		end = j.quitTime.UnixNano()
	}
	truth, err := j.Truth(rank)
	return truth.Between(j.goTime.UnixNano(), end), err
}

func truthPath(dir string, rank int) string {
	return filepath.Join(dir, fmt.Sprintf("rank%d.jsonl", rank))
}

// parseTruth joins each "call" line with its "return" line.
func parseTruth(log []byte) (Truth, error) {
	var truth Truth
	indexOfCall := map[uint64]int{}
	log = log[:bytes.LastIndexByte(log, '\n')+1] // a live job may be in the middle of a write
	for line := range bytes.Lines(log) {
		var header struct {
			Record string `json:"record"`
			ID     uint64 `json:"id"`
		}
		err := json.Unmarshal(line, &header)
		index, begun := indexOfCall[header.ID]
		switch {
		case err != nil:
		case header.Record == "call":
			var call Call
			err = json.Unmarshal(line, &call)
			call.Name, call.Mangled = originalBytes(call.Name), originalBytes(call.Mangled)
			indexOfCall[header.ID] = len(truth.Calls)
			truth.Calls = append(truth.Calls, call)
		case header.Record == "return" && begun:
			err = json.Unmarshal(line, &truth.Calls[index])
		case header.Record == "device":
			var work DeviceWork
			err = json.Unmarshal(line, &work)
			work.Name = originalBytes(work.Name)
			truth.Device = append(truth.Device, work)
		case header.Record == "cupti":
			var call CUPTICall
			err = json.Unmarshal(line, &call)
			truth.CUPTI = append(truth.CUPTI, call)
		default:
			err = errors.New("unexpected record")
		}
		if err != nil {
			return Truth{}, fmt.Errorf("read truth line %q: %w", line, err)
		}
	}
	truth.Runs = joinRuns(truth)
	return truth, nil
}

// originalBytes undoes the log's encoding of one byte as one code point.
func originalBytes(text string) string {
	original := make([]byte, 0, len(text))
	for _, r := range text {
		original = append(original, byte(r))
	}
	return string(original)
}
