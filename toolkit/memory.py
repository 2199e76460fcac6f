"""Giving back what a finished training held, which the next work may need."""

import ctypes
import gc
import platform
import sys

_GLIBC = platform.libc_ver()[0] == "glibc"


def free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if _GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


def keep_freed_memory() -> None:
    """Stop glibc from handing tensors back to the kernel, only to fault them in a step later."""
    if _GLIBC:
        m_trim_threshold, m_mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(m_trim_threshold, 1 << 30)
        libc.mallopt(m_mmap_threshold, 1 << 27)
