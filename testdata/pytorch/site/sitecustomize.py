"""Puts torchrun and its ranks on the simulator. Python imports this before anything else."""

import ctypes
import os
import signal
import threading

PR_SET_PDEATHSIG = 1


def load_gpu_libraries() -> None:
    # PyTorch finds libnccl already loaded, by its soname.
    nccl = ctypes.CDLL(os.environ["JOB_NCCL"])
    ctypes.CDLL("libsim-runtime.so").redirect_static_runtime(ctypes.c_void_p(nccl._handle))
    ctypes.CDLL(os.environ["JOB_CUBLAS"], ctypes.RTLD_GLOBAL)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def exit_when_input_closes() -> None:
    while os.read(0, 4096):
        pass
    os._exit(1)


# torchrun gives each rank a session of its own, so killing torchrun's group would miss them.
if "RANK" in os.environ:
    die_with_parent()
    os.register_at_fork(after_in_child=die_with_parent)
    os.environ["SIM_TRUTH"] = f"{os.environ['SIM_DIR']}/rank{os.environ['RANK']}.jsonl"
else:
    threading.Thread(target=exit_when_input_closes, daemon=True).start()

load_gpu_libraries()
