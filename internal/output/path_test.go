package output

import (
	"fmt"
	"os"
	"testing"
)

func TestTasksOfOneHostGetFilesOfTheirOwn(t *testing.T) {
	host, _ := os.Hostname()
	t.Setenv("LOCAL_RANK", "")
	t.Setenv("SLURM_LOCALID", "5")
	for _, c := range []struct{ localRank, flag, want string }{
		{"0", "%h.gtrace", host + ".gtrace"},
		{"3", "%h.gtrace", host + ".3.gtrace"},
		{"", "%h/job.PB.GZ", host + "/job.5.PB.GZ"},
		{"3", "svm-log=%h", host + ".3"},
		{"3", "%h-%p.gtrace", fmt.Sprintf("%s-%d.gtrace", host, os.Getpid())},
		{"3", "inspector=%h", host},
		{"3", "job.gtrace", "job.gtrace"},
	} {
		t.Setenv("OMPI_COMM_WORLD_LOCAL_RANK", c.localRank)
		if got, err := Parse(c.flag); err != nil || got.Path != c.want {
			t.Errorf("%+v: %q, %v", c, got.Path, err)
		}
	}
}
