"""Choosing between the C library's two builds."""

import ctypes
import functools
import os
import sys
from pathlib import Path

_PLAIN = Path(__file__).with_name("libnograd" + {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so"))
_WITH_CUDA = Path(__file__).with_name("libnograd-cuda.so")


@functools.cache
def load() -> tuple[ctypes.CDLL, str | None]:
    """Returns the library, and why it cannot use a card if that is known."""
    if named := os.environ.get("NOGRAD_LIBRARY"):
        return ctypes.CDLL(named), None
    try:
        return _load_with_cuda(), None
    except OSError as error:
        return ctypes.CDLL(str(_PLAIN)), str(error)


def _load_with_cuda() -> ctypes.CDLL:
    """That build ends the process if the driver does not start, so this tries the driver first."""
    if os.environ.get("NOGRAD_CUDA") == "0":
        raise OSError("NOGRAD_CUDA is 0")
    if not _WITH_CUDA.exists():
        raise OSError("nograd was installed without CUDA; on Linux, set CUDA_HOME to a toolkit and install it again with pip install -v")
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise OSError(f"there is no NVIDIA driver ({error})") from None
    if result := driver.cuInit(0):
        raise OSError(f"NVIDIA's driver does not start, or sees no card (CUDA's error {result})")
    # NVIDIA's wheels, such as those that PyTorch installs, hold an NVRTC.
    os.environ.setdefault("NOGRAD_NVRTC_PATH", os.pathsep.join(sys.path))
    return ctypes.CDLL(str(_WITH_CUDA))


def check_device(device: object) -> None:
    if str(device).lower().startswith("cuda") and (obstacle := load()[1]):
        raise RuntimeError(f"`device` is {device}, but {obstacle}")
