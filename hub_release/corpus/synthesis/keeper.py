"""Runs a command until standard input closes, which it does even when the parent is killed outright.
A server that was left behind would hold its GPUs."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_GRACE_SECONDS = 30


def main(command: list[str]) -> int:
    quiet = {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    try:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0, env=quiet | os.environ)
    except OSError as error:
        sys.exit(f"{command[0]} cannot be started: {error.strerror}.")

    def signal_all(number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, number)

    def stop_when_orphaned() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal_all(signal.SIGTERM)
        threading.Event().wait(_GRACE_SECONDS)
        signal_all(signal.SIGKILL)

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    status = server.wait()
    signal_all(signal.SIGKILL)  # its own workers
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
