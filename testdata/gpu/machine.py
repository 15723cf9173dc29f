"""Prints the machine's versions and GPUs as JSON. As a process of its own, it leaves the GPUs to the job."""

import json
import platform
import sys
from pathlib import Path


def main() -> None:
    try:
        import torch
    except ImportError as error:
        sys.exit(f"{sys.executable} has no PyTorch ({error}): name one that has, with make gpu-test PYTHON=...")
    if not torch.version.cuda:
        sys.exit(f"PyTorch {torch.__version__} is not built for CUDA: install one that is")
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no NVIDIA GPU: run this on a machine that has one, and its driver")
    if not torch.distributed.is_nccl_available():
        sys.exit(f"PyTorch {torch.__version__} is built without NCCL: install one that has it")
    gpus = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    machine = {
        "gpus": gpus,
        "memory": [torch.cuda.get_device_properties(number).total_memory for number in range(len(gpus))],
        "linux": platform.release(),
        "libc": " ".join(platform.libc_ver()),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "cuda": torch.version.cuda,
        "nccl": ".".join(map(str, torch.cuda.nccl.version())),
        "libraries": sorted(path for path in mapped if Path(path).name.startswith(("libcuda", "libcupti", "libnccl"))),
    }
    print(json.dumps(machine))


if __name__ == "__main__":
    main()
