package main

import (
	"testing"

	"github.com/gtrace/gtrace/internal/counter"
	"github.com/gtrace/gtrace/internal/input"
	"github.com/gtrace/gtrace/internal/output"
)

func FuzzFlags(f *testing.F) {
	for _, seed := range []string{"1,2 3", "0,8-15", "1.5s", "1e10", "256MiB", "8589934591G", "0.5%", "NaN", "2026-01-31T12:00:00Z", "jsonl=%h.x", "global"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, flag string) {
		var (
			d duration
			s size
			o overhead
			i interval
			c capacity
		)
		for name, wrong := range map[string]bool{
			"duration": d.Set(flag) == nil && d <= 0,
			"size":     s.Set(flag) == nil && s <= 0,
			"overhead": o.Set(flag) == nil && !(o >= 0 && o <= 1),
			"interval": i.Set(flag) == nil && i.Duration <= 0,
			"capacity": c.Set(flag) == nil && c <= 0,
		} {
			if wrong {
				t.Errorf("%q is taken as a %s", flag, name)
			}
		}
		for _, value := range []interface{ Set(string) error }{new(pids), new(period), new(stacks), new(address), new(input.Ranks), new(input.Moment), new(counter.Choice)} {
			_ = value.Set(flag)
		}
		_, _ = output.Parse(flag)
	})
}
