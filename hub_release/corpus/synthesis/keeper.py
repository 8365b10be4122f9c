"""A script that runs a server until its own standard input closes.

That happens even when the parent is killed outright. A server that was left behind would hold its GPUs.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_GRACE_SECONDS = 30


def main(command: list[str]) -> int:
    """Run the server in a process group of its own, and return its exit status."""
    environment = {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"} | os.environ
    try:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0, env=environment)
    except OSError as error:
        sys.exit(f"{command[0]} cannot be started: {error.strerror}.")

    def signal_group(signal_number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal_number)

    def stop_when_orphaned() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal_group(signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
        signal_group(signal.SIGKILL)

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    status = server.wait()
    signal_group(signal.SIGKILL)  # any workers that the server left
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
