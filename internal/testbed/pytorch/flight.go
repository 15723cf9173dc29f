package pytorch

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A Collective is one call into NCCL according to PyTorch's Flight Recorder, in NCCL's terms.
type Collective struct {
	Name, DType  string
	Count, Bytes uint64
	Group        string // the process group's name, which is the same on all ranks
	Thread       string
	Frames       []Frame // of the calling thread alone, innermost first
}

// A Frame is a Python function that was running. Name is not qualified by its class.
type Frame struct {
	Name string
	File string `json:"filename"`
	Line int
}

type flightEntry struct {
	Operation string     `json:"profiling_name"` // such as "nccl:send 0->1"
	Inputs    [][]uint64 `json:"input_sizes"`
	Types     []string   `json:"input_dtypes"`
	Group     [2]string  `json:"process_group"`
	Thread    string     `json:"thread_name"`
	Frames    []Frame
}

// For a scattered operation NCCL's count is one rank's share of the input.
var operations = map[string]struct {
	name      string
	scattered bool
}{
	"all_reduce":           {"AllReduce", false},
	"all_reduce_barrier":   {"AllReduce", false},
	"_all_gather_base":     {"AllGather", false},
	"_reduce_scatter_base": {"ReduceScatter", true},
	"all_to_all":           {"AlltoAll", true},
	"broadcast":            {"Broadcast", false},
	"reduce":               {"Reduce", false},
	"send":                 {"Send", false},
	"recv":                 {"Recv", false},
}

var dataTypes = map[string]struct {
	name  string
	bytes uint64
}{
	"BFloat16": {"bfloat16", 2},
	"Float":    {"float32", 4},
	"Long":     {"int64", 8},
}

// FlightRecord returns the collectives that a rank made between Go and Done, in order. It takes
// every group to span the job.
func (j *Job) FlightRecord(rank int) ([]Collective, error) {
	dump, err := os.ReadFile(filepath.Join(j.Dir, fmt.Sprintf("flight%d.json", rank)))
	if err != nil {
		return nil, err
	}
	var entries []flightEntry
	if err := json.Unmarshal(dump, &entries); err != nil {
		return nil, fmt.Errorf("read the flight record of rank %d: %w", rank, err)
	}
	var collectives []Collective
	for _, entry := range entries {
		if entry.Operation == "nccl:coalesced" { // its members have entries of their own
			continue
		}
		collective, err := entry.collective(j.Options.Ranks)
		if err != nil {
			return nil, err
		}
		collectives = append(collectives, collective)
	}
	return collectives, nil
}

func (e flightEntry) collective(ranks int) (Collective, error) {
	name, _, _ := strings.Cut(strings.TrimPrefix(e.Operation, "nccl:"), " ")
	operation, dataType := operations[name], dataTypes[strings.Join(e.Types, ",")]
	if operation.name == "" || dataType.name == "" {
		return Collective{}, fmt.Errorf("the test bed does not know %q on %q", e.Operation, e.Types)
	}
	count := uint64(1)
	for _, size := range e.Inputs[0] {
		count *= size
	}
	if operation.scattered {
		count /= uint64(ranks)
	}
	return Collective{
		Name: operation.name, DType: dataType.name, Count: count, Bytes: count * dataType.bytes,
		Group: e.Group[0], Thread: e.Thread, Frames: e.Frames,
	}, nil
}
