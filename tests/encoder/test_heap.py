import platform
import subprocess
import sys

import pytest

FAULTS = """
import resource, sys
from hub_release.encoder.hardware import reuse_freed_memory
if sys.argv[1] == "reuse":
    reuse_freed_memory()
for _ in range(2):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    len(b"x" * 200_000_000)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_freed_block_is_not_faulted_in_again():
    plain, reusing = (int(subprocess.check_output([sys.executable, "-c", FAULTS, m])) for m in ("", "reuse"))
    assert reusing < plain / 10
