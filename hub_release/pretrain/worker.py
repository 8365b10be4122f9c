"""What a launcher runs in each process. The job and its outcome pass through a folder."""

import sys
from pathlib import Path

from hub_release.core.errors import HubReleaseError
from hub_release.core.files import Stored
from hub_release.core.signals import Stopped
from hub_release.core.steps import Facts
from hub_release.pretrain.loop import train
from hub_release.pretrain.settings import Job

JOB, OUTCOME = "job.json", "outcome.json"


class WorkerReport(Stored):
    facts: Facts | None = None
    error: str | None = None


def main(folder: Path) -> None:
    from accelerate import PartialState

    try:
        if facts := train(Job.model_validate_json((folder / JOB).read_bytes())):
            WorkerReport(facts=facts).write(folder / OUTCOME)
    except (HubReleaseError, Stopped) as error:
        WorkerReport(error=str(error)).write(folder / OUTCOME)
    except OSError as error:  # on a full disk there is no room for an outcome
        sys.exit(f"Error: {error}. What was saved before is kept.")
    else:
        PartialState().destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
