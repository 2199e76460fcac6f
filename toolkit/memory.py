"""How much memory there is, and giving back what a finished training held."""

import ctypes
import gc
import platform
import sys
from pathlib import Path

import psutil

_GLIBC = platform.libc_ver()[0] == "glibc"
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_memory() -> int:
    """In bytes. psutil knows the machine's, and a container may allow less."""
    limits = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists())
    return min([psutil.virtual_memory().total, *(int(one) for one in limits if one.isdigit())])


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
