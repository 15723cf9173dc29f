"""A script that needs no command. It rests while a tracer finds its driver, and names its frames."""

import time

import gpu

time.sleep(0.4)
gpu.launch()
gpu.wait()
time.sleep(0.2)
