package python

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/gtrace/gtrace/internal/testbed"
)

// Spy returns py-spy's stack for each of a process's threads, by the thread's id, in the form of
// Call.Stack. py-spy stops the process for a moment.
func Spy(pid int) (map[int][]string, error) {
	prefix, err := testbed.Conda("py-spy", "py-spy=0.4.2", "libunwind=1.8.3", "liblzma=5.8.3")
	if err != nil {
		return nil, err
	}
	var complaint bytes.Buffer
	command := exec.Command(filepath.Join(prefix, "bin", "py-spy"), "dump", "--json", "--pid", strconv.Itoa(pid))
	command.Stderr = &complaint
	dump, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("py-spy: %w\n%s", err, &complaint)
	}
	var threads []struct {
		TID    int `json:"os_thread_id"`
		Frames []struct {
			Name, Filename string
			Line           int
		}
	}
	if err := json.Unmarshal(dump, &threads); err != nil {
		return nil, fmt.Errorf("py-spy's dump: %w", err)
	}
	stacks := map[int][]string{}
	for _, thread := range threads {
		for _, frame := range thread.Frames {
			stacks[thread.TID] = append(stacks[thread.TID], fmt.Sprintf("%s (%s:%d)", frame.Name, frame.Filename, frame.Line))
		}
	}
	return stacks, nil
}
