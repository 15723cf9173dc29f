package output

import (
	"os"
	"testing"

	"github.com/gtrace/gtrace/export"
)

func TestParse(t *testing.T) {
	host, _ := os.Hostname()
	for flag, want := range map[string]Spec{
		"a.gtrace":          {Format: Capture, Path: "a.gtrace"},
		"A.CSV":             {Format: export.CSV, Path: "A.CSV"},
		"out/%h.pb.gz":      {Format: export.Pprof, Path: "out/" + host + ".pb.gz"},
		"jsonl=-":           {Format: export.JSONL, Path: "-"},
		"csv=a=b.pftrace":   {Format: export.CSV, Path: "a=b.pftrace"},
		"./lr=0.1/a.jsonl":  {Format: export.JSONL, Path: "./lr=0.1/a.jsonl"},
		"Perfetto=my trace": {Format: export.Perfetto, Path: "my trace"},
	} {
		if got, err := Parse(flag); err != nil || got != want {
			t.Errorf("%q: %+v, %v", flag, got, err)
		}
	}
	for _, flag := range []string{"", "-", "trace", "csv=", "json=a.jsonl", "xpu-timer=-", "xpu-timer=", "inspector=-"} {
		if got, err := Parse(flag); err == nil {
			t.Errorf("%q is read as %+v", flag, got)
		}
	}
}
