"""CUDA, NCCL and the test bed's gate. Like PyTorch, ctypes releases the GIL around each call."""

import ctypes
import os

gpu = ctypes.CDLL("libparallel.so")
if rocr := os.environ.get("JOB_ROCR"):
    ctypes.CDLL(rocr)  # gtrace asks AMD's driver only about processes that have it


class Handle(ctypes.c_void_p):
    """ctypes would turn a plain c_void_p into an int, and pass that on in 32 bits."""


gpu.new_stream.restype = gpu.new_event.restype = gpu.new_communicator.restype = Handle
gpu.all_reduce.argtypes = gpu.all_gather.argtypes = (Handle, ctypes.c_size_t, Handle)
gpu.set_collective_time.argtypes = (Handle, ctypes.c_int64)
