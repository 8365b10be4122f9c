import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

RESIDENT_MB = """
import mmap
from hub_release.encoder.heap import BATCHES_BETWEEN_TRIMS, Heap

def show():
    print(int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE // 10**6)

heap = Heap.reusing_freed_memory()
blocks = [b"x" * size for size in (200_000_000, 5_000_000)]
show()
del blocks[0]
show()
for _ in range(BATCHES_BETWEEN_TRIMS):
    heap.before_batch()
show()
"""


def test_a_freed_block_is_kept_for_reuse_but_not_for_ever():
    used, freed, later = map(int, subprocess.check_output([sys.executable, "-c", RESIDENT_MB]).split())
    assert freed > used - 10
    assert later < used - 180
