package job

import "time"

// clockTick is USER_HZ, which is 100 on every processor that gtrace runs on.
const clockTick = 10 * time.Millisecond

// Started returns a time no later than the process's start.
func (p *Process) Started() int64 { return int64(p.info.Start) * int64(clockTick) }
