//go:build linux

package rocm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// An SVMLog is what ROCr's own profiler wrote to the file that HSA_SVM_PROFILE named.
type SVMLog struct {
	Text   string
	Agents []uint64 // the handles that it prints, by GPU
}

var svmLogProgram = Program{Name: "svm-log", Sources: []string{"rocm/svm_log/main.c"}}

// SVMLog gives bytes to ROCr's profiler as an SMI stream, unfiltered, and returns its log. It fails on
// 5.2, which has no such profiler, and on an id that is not in GPUs, at which ROCr crashes.
func (r ROCm) SVMLog(smi []byte) (_ SVMLog, err error) {
	if !r.AtLeast(6, 0) {
		return SVMLog{}, fmt.Errorf("ROCr %s has no SVM profiler", r.Version)
	}
	program, err := r.Build(svmLogProgram)
	if err != nil {
		return SVMLog{}, err
	}
	dir, err := os.MkdirTemp("", "gtrace-svm-")
	if err != nil {
		return SVMLog{}, err
	}
	defer os.RemoveAll(dir)
	input, output := filepath.Join(dir, "smi"), filepath.Join(dir, "log")
	if err := os.WriteFile(input, smi, 0o644); err != nil {
		return SVMLog{}, err
	}
	job, err := Launch(Options{ROCm: r, Command: []string{program}, Env: []string{"KFD_SMI_REPLAY=" + input, "HSA_SVM_PROFILE=" + output}})
	if err != nil {
		return SVMLog{}, err
	}
	defer func() { err = errors.Join(err, job.Close()) }()
	if err := job.Await("replayed"); err != nil {
		return SVMLog{}, err
	}
	if err := job.Quit(); err != nil {
		return SVMLog{}, err
	}
	text, err := os.ReadFile(output)
	return SVMLog{Text: string(text), Agents: printedAgents(job.Output())}, err
}

func printedAgents(output string) (handles []uint64) {
	for line := range strings.Lines(output) {
		var handle uint64
		if _, err := fmt.Sscanf(line, "agent %d", &handle); err == nil {
			handles = append(handles, handle)
		}
	}
	return handles
}
