"""An interpreter whose threads compute, wait and take signals, and check their results."""

import hashlib
import os
import queue
import signal
import sys
import threading
import time
import zlib

DATA = bytes(range(256)) * 400
DIGEST = hashlib.sha256(DATA).digest()
results: queue.Queue[bytes] = queue.Queue(maxsize=4)
checked = threading.Semaphore(0)


def produce() -> None:
    while True:
        results.put(zlib.compress(DATA))


def consume() -> None:
    while True:
        assert hashlib.sha256(zlib.decompress(results.get())).digest() == DIGEST
        assert sum(i * i for i in range(1000)) == 332833500
        checked.release()
        time.sleep(0.002)


def fail(arguments: threading.ExceptHookArgs) -> None:
    print("failed:", arguments.exc_value, flush=True)
    os._exit(1)


threading.excepthook = fail
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
for target in (produce, consume):
    threading.Thread(target=target, daemon=True).start()
print("ready", flush=True)
for _ in sys.stdin:
    while checked.acquire(blocking=False):
        pass
    checked.acquire()
    print("sound", flush=True)
