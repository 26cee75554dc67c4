"""How a process uses memory and open files."""

import ctypes
import gc
import platform
import resource

MOST_OPEN_FILES = 65_536
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def collect_rarely() -> None:
    """By default, looking for cycles takes a third of the time of imports and migrations."""
    gc.set_threshold(20_000, 10, 10)


def tune() -> None:
    """For a process that runs for long."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MOST_OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    if platform.libc_ver()[0] == "glibc":
        # Left to itself, glibc keeps the memory of large events, in a heap for each thread.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 1024 * 1024)
        libc.mallopt(_M_ARENA_MAX, 2)


def give_memory_back() -> None:
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
