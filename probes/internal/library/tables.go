package library

import (
	"slices"

	"github.com/gtrace/gtrace/probes/internal/agent"
	"github.com/gtrace/gtrace/probes/internal/attention"
	"github.com/gtrace/gtrace/probes/internal/blas"
	"github.com/gtrace/gtrace/probes/internal/cuda"
	"github.com/gtrace/gtrace/probes/internal/nccl"
	"github.com/gtrace/gtrace/probes/internal/nvtx"
	"github.com/gtrace/gtrace/probes/internal/plugin"
	"github.com/gtrace/gtrace/probes/internal/probe"
	"github.com/gtrace/gtrace/probes/internal/rocprofiler"
	"github.com/gtrace/gtrace/probes/internal/rocr"
	"github.com/gtrace/gtrace/probes/internal/roctx"
)

// Tables lists every library that gtrace traces.
var Tables = append([]*probe.Table{
	&cuda.Driver, &cuda.Runtime, &nccl.Table, &nvtx.Table, &agent.Table, &plugin.Table,
	&rocr.Runtime, &rocr.HIP, &nccl.RCCL, &roctx.Table, &rocprofiler.Tracer, &rocprofiler.Profiler,
}, secondary...)

var secondary = []*probe.Table{&blas.CuBLAS, &blas.CuBLASLt, &blas.RocBLAS, &blas.HipBLASLt, &attention.Flash}

// IsSecondary reports whether the library only says more about work that others count.
func (l *Library) IsSecondary() bool { return slices.Contains(secondary, l.Table) }
