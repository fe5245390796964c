"""Give freed memory back to the system."""

import ctypes
import platform

import pyarrow as pa


def release_freed_memory() -> None:
    """Allocators keep the room of many small arrays, which a large one cannot reuse. Only glibc's must be asked."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
