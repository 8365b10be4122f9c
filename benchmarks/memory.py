"""Reads the peak memory of a process."""

import re
import resource
import sys
from pathlib import Path


def peak_bytes() -> int:
    """Return the most memory that this process has held."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, `ru_maxrss` starts at the peak of the parent process.
    [kibibytes] = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
