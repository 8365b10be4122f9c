"""The pool of worker processes."""

import os
import sys
import time

import pytest

from hub_release.core.workers import worker_pool


@pytest.mark.long
def test_a_worker_that_has_grown_is_replaced_with_no_job_lost_and_no_warning(recwarn):
    def grow():
        sys.kept_bytes = b"x" * 400_000_000
        time.sleep(1.1)  # loky looks at a worker's memory once a second
        return os.getpid()

    with worker_pool(1) as pool:
        jobs = [pool.submit(job) for job in (os.getpid, grow, os.getpid)]
        first_pid, grown_pid, last_pid = (job.result() for job in jobs)
    assert first_pid == grown_pid != last_pid
    assert not recwarn.list
