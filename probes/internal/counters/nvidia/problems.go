//go:build linux

package nvidia

import (
	"fmt"
	"time"

	"github.com/gtrace/gtrace/internal/counter"
)

var (
	missing = &counter.Problem{
		Code:    "nvidia_smi_missing",
		Message: "NVIDIA's counters are missing, since nvidia-smi is not in PATH",
		Cure:    "install it from the driver's packages, or add its folder to PATH, which sudo resets; as root, only root may be able to change it",
	}
	slow = &counter.Problem{
		Code:    "nvidia_smi_slow",
		Message: fmt.Sprintf("NVIDIA's counters begin late or not at all, since nvidia-smi did not answer within %v", firstWait),
		Cure:    "turn persistence mode on, and look for an Xid error in dmesg",
	}
	otherNamespace = &counter.Problem{
		Code:    "nvidia_pids",
		Message: "NVIDIA's memory per process is missing, since the driver's pids may not be this container's",
		Cure:    "run gtrace in the host's pid namespace",
	}
	migNotBusy = &counter.Problem{
		Code:    "nvidia_mig_busy",
		Message: "a GPU in MIG mode and its instances have no gpu_busy",
		Cure:    "DCGM's profiling metrics have it",
	}
)

func otherDriver(name string) error {
	return &counter.Problem{
		Code:    "nvidia_driver",
		Message: fmt.Sprintf("NVIDIA's counters are missing, since the GPU's driver is %s", name),
		Cure:    "they need NVIDIA's own; for a GPU that is passed through, run gtrace in the guest",
	}
}

func stuck(silence time.Duration) error {
	return &counter.Problem{
		Code:    "nvidia_smi_stuck",
		Message: fmt.Sprintf("NVIDIA's counters are missing, since nvidia-smi has not answered for %v", silence),
		Cure:    "look for an Xid error in dmesg, and turn persistence mode on",
	}
}

func failed(name feed, why any) error {
	return &counter.Problem{
		Code:    "nvidia_smi_failed_" + string(name),
		Message: fmt.Sprintf("NVIDIA's %s counters are missing, since nvidia-smi failed (%.300s)", name, why),
		Cure:    "see that nvidia-smi works when you run it",
	}
}

func notUnderstood(name feed, line string) error {
	return &counter.Problem{
		Code:    "nvidia_smi_output_" + string(name),
		Message: fmt.Sprintf("some of NVIDIA's %s counters may be missing, since nvidia-smi printed %.200q", name, line),
	}
}

func refused(gpu, field, answer string) error {
	problem := &counter.Problem{
		Code:    "nvidia_value",
		Message: fmt.Sprintf("nvidia-smi gives %.60q for %s of GPU %s", answer, field, gpu),
		Cure:    "look for an Xid error in dmesg",
	}
	if answer == "[Insufficient Permissions]" || answer == "Insufficient Permissions" {
		problem.Code, problem.Cure = "nvidia_permission", "run gtrace with sudo, on the host"
	}
	return problem
}
