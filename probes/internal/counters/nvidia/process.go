//go:build linux

package nvidia

import (
	"context"
	"strconv"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/probes/internal/proc"
)

// startProcesses starts the loop that reads each compute process's memory.
func (r *reader) startProcesses() {
	if !proc.InFirstNamespace() {
		r.board.fail(processFeed, otherNamespace)
		return
	}
	quiet := r.smi
	quiet.patience = 0 // while no process uses a GPU, it prints nothing
	period := min(max(r.Interval*3/4, 750*time.Millisecond), time.Second)
	r.keep(processFeed, time.Second, func(ctx context.Context, _ func()) error {
		return quiet.loop(ctx, processFeed, "--query-compute-apps=gpu_bus_id,pid,used_gpu_memory", period, func(line string) (bool, error) {
			reading, isRow := parseProcess(line)
			r.board.post(processFeed, reading)
			return isRow, nil
		})
	})
}

func parseProcess(line string) (r reading, isRow bool) {
	row, complete := cells(line, 3)
	gpu, valid := address(row[0])
	if !complete || !valid {
		return r, false
	}
	pid, err := strconv.ParseUint(row[1], 10, 31)
	if err != nil || pid == 0 {
		return r, false
	}
	r.add(counter.Sample{GPU: gpu, PID: int(pid)}, memory(counter.MemoryUsed), row[2])
	return r, true
}
