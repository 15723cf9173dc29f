"""Stands in for nvidia-smi on a made-up machine: a whole GPU, one in MIG mode, and one with vGPUs.

Like a C program, it holds its output back in a pipe. The environment sets:
SMI_OUTPUTS  the folder of the outputs that never change
SMI_LOG      a file that gets each run's pid and arguments
SMI_UNKNOWN  a pattern of the fields that this driver lacks
SMI_LIBRARY  a GPU library to load, as the real one may
SMI_PIDS     the processes that use the first GPU
"""

import ctypes
import itertools
import os
import re
import sys
import time

GPUS = {
    "pci.bus_id": ["00000000:1B:00.0", "00000000:9A:00.0", "00000000:C1:00.0"],
    "index": [0, 1, 2],
    "count": [3, 3, 3],
    "name": ["NVIDIA H100 80GB HBM3", "NVIDIA H100 80GB HBM3", "NVIDIA A40"],
    "mig.mode.current": ["Disabled", "Enabled", "[N/A]"],
    "clocks_event_reasons.supported": ["0x00000000000001FF", "0x00000000000001FF", "[Not Supported]"],
    "clocks_event_reasons.active": ["0x0000000000000004", "0x0000000000000001", "[Not Supported]"],
    "utilization.gpu": [97, "[N/A]", 68],
    "utilization.memory": [41, "[N/A]", 22],
    "utilization.encoder": [0, "[N/A]", 3],
    "utilization.decoder": [0, "[N/A]", 0],
    "memory.used": ["{turn}", 9040, 24576],
    "memory.total": [81559, 81559, 46068],
    "clocks.sm": [1755, 1980, 1740],
    "clocks.mem": [2619, 2619, 7251],
    "power.draw": ["612.25", "140.50", "[N/A]"],
    "temperature.gpu": [71, 40, 55],
}


def loop(table: dict[str, list], fields: list[str], options: dict[str, str]) -> None:
    columns = [table.get(field.replace("_throttle_", "_event_")) for field in fields]
    for field, column in zip(fields, columns):
        if column is None or re.search(os.environ.get("SMI_UNKNOWN", "^$"), field):
            print(f'Field "{field}" is not a valid field to query.\n')
            sys.exit(2)
    assert options["--format"] == "csv,noheader,nounits"
    for turn in itertools.count(1):
        for row in zip(*columns):
            try:
                print(", ".join(map(str, row)).format(turn=turn))
            except OSError:
                pass  # as after an unchecked printf
        time.sleep(int(options["--loop-ms"]) / 1000)


def main() -> None:
    if library := os.environ.get("SMI_LIBRARY"):
        ctypes.CDLL(library)
    arguments = " ".join(sys.argv[1:])
    with open(os.environ["SMI_LOG"], "a") as log:
        print(os.getpid(), arguments, file=log)
    options = dict(argument.partition("=")[::2] for argument in sys.argv[1:])
    if fields := options.get("--query-gpu"):
        loop(GPUS, fields.split(","), options)
    if fields := options.get("--query-compute-apps"):
        pids = os.environ.get("SMI_PIDS", "").split()
        table = {"gpu_bus_id": GPUS["pci.bus_id"][:1] * len(pids), "pid": pids, "used_gpu_memory": [512] * len(pids)}
        loop(table, fields.split(","), options)
    name = {"-q -x -i 0000:9a:00.0": "full.xml", "-L": "list.txt", "vgpu -q": "vgpu.txt"}[arguments]
    with open(os.path.join(os.environ["SMI_OUTPUTS"], name)) as output:
        print(output.read())


main()
