"""The CUDA driver, through ctypes. Like PyTorch, ctypes releases the GIL around each call."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_size_t, c_uint32, c_void_p

from truth import noted

driver = ctypes.CDLL("libcuda.so.1")
_COPIED = c_size_t(4)
_context, _module, _kernel, _device_memory = c_void_p(), c_void_p(), c_void_p(), c_void_p()
_host_memory = c_uint32()


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"CUDA error {status}")


_check(driver.cuInit(0))
_check(driver.cuDevicePrimaryCtxRetain(byref(_context), 0))
_check(driver.cuCtxSetCurrent(_context))
_check(driver.cuModuleLoadData(byref(_module), b""))
_check(driver.cuModuleGetFunction(byref(_kernel), _module, b"step"))
_check(driver.cuMemAlloc_v2(byref(_device_memory), _COPIED))


def launch(microseconds: int = 0) -> None:
    duration = c_uint32(microseconds)
    parameters = (c_void_p * 1)(ctypes.addressof(duration))
    _check(driver.cuLaunchKernel(*noted("kernel", _kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)))


def copy() -> None:
    _check(driver.cuMemcpyDtoHAsync_v2(*noted("copy", byref(_host_memory), _device_memory, _COPIED, None)))


def wait() -> None:
    _check(driver.cuStreamSynchronize(*noted("wait", None)))


def hold() -> None:
    """Holds up the stream, and so the next wait, until an empty line arrives on standard input."""
    _check(driver.cuLaunchHostFunc(None, ctypes.CDLL(None).getchar, None))
