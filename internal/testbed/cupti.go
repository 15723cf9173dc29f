package testbed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	cuptiLibrary = "libcupti.so.12"
	noCUPTIDir   = "no-cupti" // in the simulator's folder
)

// CUPTI says how a job stands to the simulator's libcupti.
type CUPTI int

// The ways.
const (
	CUPTIOnPath  CUPTI = iota // it is on the library path, and the job does not load it
	CUPTILoaded               // the job loads it, as PyTorch does, and does not use it
	CUPTITaken                // the job loads it, and another profiler has subscribed
	CUPTIMissing              // there is none to be found
)

// A CUPTICall is a call that changed the stand-in's state, or tried to: subscribing, registering
// callbacks, enabling a kind of record, and their opposites.
type CUPTICall struct {
	API      string `json:"api"`
	Argument uint64 `json:"argument"` // a CUpti_ActivityKind, or a period
	Result   int    `json:"result"`
	Time     int64  `json:"time_ns"`
}

// CUPTIHeaders returns the folder that holds cupti.h, and installs it if need be. It needs
// CUDAHeaders too.
func CUPTIHeaders() (string, error) {
	prefix, err := Conda("cupti-headers", "cuda-cupti-dev=12.9.79")
	return filepath.Join(prefix, "targets/x86_64-linux/include"), err
}

// WithoutCUPTI returns a folder that has all the libraries of the simulator's folder but libcupti.
func WithoutCUPTI(simulator string) string { return filepath.Join(simulator, noCUPTIDir) }

func (s *settings) useCUPTI(cupti CUPTI, version int, simulator string) {
	if cupti == CUPTIMissing {
		simulator = WithoutCUPTI(simulator)
	}
	s.set("LD_LIBRARY_PATH", simulator)
	s.flag("JOB_LOAD_CUPTI", cupti == CUPTILoaded || cupti == CUPTITaken)
	s.flag("SIM_CUPTI_TAKEN", cupti == CUPTITaken)
	if version != 0 {
		s.set("SIM_CUPTI_VERSION", version)
	}
}

// linkAllButCUPTI makes hard links, so that no path of a loaded library leads back to libcupti.
func linkAllButCUPTI(simulator string) error {
	entries, err := os.ReadDir(simulator)
	err = errors.Join(err, os.Mkdir(WithoutCUPTI(simulator), 0o755))
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "lib") && name != cuptiLibrary {
			err = errors.Join(err, os.Link(filepath.Join(simulator, name), filepath.Join(WithoutCUPTI(simulator), name)))
		}
	}
	return err
}

// writeDriverCallNames writes the cases from which the stand-in answers cuptiGetCallbackName.
func writeDriverCallNames(dir, cuptiHeaders string) error {
	header, err := os.ReadFile(filepath.Join(cuptiHeaders, "cupti_driver_cbid.h"))
	if err != nil {
		return err
	}
	var cases []byte
	for _, match := range regexp.MustCompile(`CUPTI_DRIVER_TRACE_CBID_(cu\w+)\s*=`).FindAllSubmatch(header, -1) {
		cases = fmt.Appendf(cases, "case CUPTI_DRIVER_TRACE_CBID_%s: return %[1]q;\n", match[1])
	}
	return os.WriteFile(filepath.Join(dir, "driver_call_names.inc"), cases, 0o644)
}
