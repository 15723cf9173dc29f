"""launcher.py RANKS ARGUMENT... starts rank.py for each GPU, and fails as soon as one of them does."""

import os
import subprocess
import sys
from pathlib import Path


def main() -> int:
    count = int(sys.argv[1])
    command = [sys.executable, "-B", str(Path(__file__).with_name("rank.py")), *sys.argv[2:]]
    ranks = {}
    for rank in range(count):
        place = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": str(count)}
        process = subprocess.Popen(command, env={"NCCL_SOCKET_IFNAME": "lo", **os.environ, **place})
        ranks[process.pid] = process
    while ranks:
        pid, status = os.wait()
        del ranks[pid]
        if status != 0:
            print(f"the rank with pid {pid} ended with status {os.waitstatus_to_exitcode(status)}", flush=True)
            for process in ranks.values():
                process.kill()
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
