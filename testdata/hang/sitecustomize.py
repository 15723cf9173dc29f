"""Makes a rank fork a data worker, with a thread of its own, once the file FORK_WHEN exists."""

import os
import threading
import time


def fork_when(path: str) -> None:
    while not os.path.exists(path):
        time.sleep(0.02)
    if os.fork() == 0:
        threading.Thread(target=time.sleep, args=(600,)).start()
        unnamed = f"{path}-{os.getpid()}"
        with open(unnamed, "w") as file:
            file.write(str(os.getpid()))
        os.rename(unnamed, f"{path}.{os.environ['RANK']}")
        parent = os.getppid()
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(0)


threading.Thread(target=fork_when, args=(os.environ["FORK_WHEN"],), daemon=True).start()
