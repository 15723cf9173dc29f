package output

import (
	"os"
	"testing"

	"github.com/gtrace/gtrace/export"
)

func TestParse(t *testing.T) {
	host, _ := os.Hostname()
	for flag, want := range map[string]Spec{
		"a.gtrace":          {Capture, "a.gtrace"},
		"A.CSV":             {export.CSV, "A.CSV"},
		"out/%h.pb.gz":      {export.Pprof, "out/" + host + ".pb.gz"},
		"jsonl=-":           {export.JSONL, "-"},
		"csv=a=b.pftrace":   {export.CSV, "a=b.pftrace"},
		"./lr=0.1/a.jsonl":  {export.JSONL, "./lr=0.1/a.jsonl"},
		"Perfetto=my trace": {export.Perfetto, "my trace"},
	} {
		if got, err := Parse(flag); err != nil || got != want {
			t.Errorf("%q: %+v, %v", flag, got, err)
		}
	}
	for _, flag := range []string{"", "-", "trace", "csv=", "json=a.jsonl", "xpu-timer=-", "xpu-timer="} {
		if got, err := Parse(flag); err == nil {
			t.Errorf("%q is read as %+v", flag, got)
		}
	}
}
