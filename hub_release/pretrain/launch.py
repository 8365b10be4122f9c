"""Start the processes of a pretraining: this one alone, several on one machine, or several Slurm nodes.

For several, a launcher runs this module in each. Their configuration and their report pass through a folder.
"""

import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from hub_release.core.bundled import bundled
from hub_release.core.errors import HubReleaseError, InputError, StepError
from hub_release.core.records import Stored
from hub_release.core.signals import Stopped, on_stop
from hub_release.core.steps import Facts
from hub_release.encoder.hardware import cuda_fault
from hub_release.pretrain.settings import PretrainConfig

_CONFIG_FILE = "job.json"
_REPORT_FILE = "outcome.json"


class WorkerReport(Stored):
    """What the training processes leave for the process that launched them."""

    facts: Facts | None = None
    error: str | None = None


def launch_phase(config: PretrainConfig) -> Facts:
    """Run one phase of pretraining in as many processes as it should have, and return its facts."""
    compute = config.compute
    gpus = torch.cuda.device_count() if compute.device in ("auto", "cuda") else 0
    if gpus and (fault := cuda_fault()):
        raise InputError(f"{fault} To pretrain on the CPU, set `device: cpu` under the study's `compute`.")
    processes = max(gpus, 1) if compute.processes == "auto" else compute.processes  # on each node
    nodes = int(os.environ.get("SLURM_JOB_NUM_NODES", 1))
    if 0 < gpus < processes:
        raise InputError(f"{processes} processes need as many GPUs, and {gpus} are visible. Ask for fewer.")
    if processes == nodes == 1:
        # Imported here, since a process that only launches others needs no transformers.
        from hub_release.pretrain.loop import train_phase

        return train_phase(config)
    if os.name != "posix":
        raise InputError(
            "Pretraining in several processes needs Linux or macOS. Ask for one process, or use WSL."
        )
    if not gpus:  # processes cannot share one GPU, Apple's or a named one
        if compute.device not in ("auto", "cpu"):
            raise InputError(f"The device {compute.device} takes one process. Ask for one, or for `auto`.")
        config = config.model_copy(update={"compute": compute.model_copy(update={"device": "cpu"})})
    return _train_in_workers(config, processes, nodes, use_gpus=gpus > 0)


def launcher_command(folder: Path, processes: int, nodes: int, use_gpus: bool) -> list[str]:
    """Return the command that runs this module on `folder`, in `processes` processes on each node."""
    host = "127.0.0.1" if nodes == 1 else socket.gethostname()
    port = str(_free_port())
    if use_gpus:
        config = bundled(f"training/accelerate/{'multi-gpu' if nodes == 1 else 'multi-node'}.yaml")
        launcher = ["accelerate.commands.launch", "--config_file", str(config), "--num_machines", str(nodes)]
        launcher += ["--num_processes", str(processes * nodes)]
        launcher += ["--main_process_ip", host, "--main_process_port", port, "--machine_rank"]
    else:  # `accelerate launch --cpu` would silently start one process
        launcher = ["torch.distributed.run", "--nnodes", str(nodes), "--nproc-per-node", str(processes)]
        launcher += ["--master-addr", host, "--master-port", port, "--node-rank"]
    before_rank = [sys.executable, "-m", *launcher]
    after_rank = ["--module", __name__, str(folder)]
    if nodes == 1:
        return [*before_rank, "0", *after_rank]
    script = f'trap "" USR2; exec {shlex.join(before_rank)} "$SLURM_NODEID" {shlex.join(after_rank)}'
    srun = ["srun", "--overlap", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"]
    srun.append("--cpu-bind=none")  # or it inherits this node's binding, which others may not have
    if cores := os.environ.get("SLURM_CPUS_PER_TASK"):  # Slurm 22.05 and 23.02 do not pass it on
        srun.append(f"--cpus-per-task={cores}")
    return [*srun, "bash", "-c", script]


def _train_in_workers(config: PretrainConfig, processes: int, nodes: int, use_gpus: bool) -> Facts:
    config.state.mkdir(parents=True, exist_ok=True)
    # Every node can read the folder of the training state.
    with tempfile.TemporaryDirectory(prefix=".launch-", dir=config.state) as name:
        folder = Path(name)
        (folder / _CONFIG_FILE).write_text(config.model_dump_json(), encoding="utf-8")
        _run_launcher(launcher_command(folder, processes, nodes, use_gpus), processes, nodes)
        report_file = folder / _REPORT_FILE
        report = WorkerReport.read(report_file) if report_file.is_file() else WorkerReport()
    if report.facts is None:
        raise StepError(report.error or f"A process that trained {config.variant} died. Its output is above.")
    return report.facts


def _run_launcher(command: list[str], processes: int, nodes: int) -> None:
    """Run the launcher to its end. If a stop signal comes, let the workers save, and then raise `Stopped`."""
    default_environment = {
        "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // processes)),
        "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "3600",  # the default, 30 s, would kill workers that are saving
    }
    if nodes == 1 and sys.platform == "linux":
        default_environment["GLOO_SOCKET_IFNAME"] = "lo"
    stop_signals: list[int] = []
    with subprocess.Popen(
        command,
        env=default_environment | dict(os.environ),
        stdout=sys.__stderr__,
        # Slurm's warning would kill the launcher, and with it the workers that are saving.
        preexec_fn=lambda: signal.signal(signal.SIGUSR2, signal.SIG_IGN),
    ) as launcher:

        def forward(signal_number: int) -> None:
            if not stop_signals and nodes == 1:  # on several nodes, Slurm itself signals the workers
                launcher.terminate()
            stop_signals.append(signal_number)

        with on_stop(forward):
            launcher.wait()
    if stop_signals:
        raise Stopped(stop_signals[0])


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _run_worker(folder: Path) -> None:
    """Train as one of the launcher's processes, and report into `folder`."""
    from accelerate import PartialState

    from hub_release.pretrain.loop import train_phase

    try:
        config = PretrainConfig.model_validate_json((folder / _CONFIG_FILE).read_bytes())
        if facts := train_phase(config):
            WorkerReport(facts=facts).write(folder / _REPORT_FILE)
    except (HubReleaseError, Stopped) as error:
        WorkerReport(error=str(error)).write(folder / _REPORT_FILE)
    except OSError as error:  # on a full disk there is no room for a report
        sys.exit(f"Error: {error}. What was saved before is kept.")
    else:
        PartialState().destroy_process_group()
    # Gloo's threads can abort a process while Python shuts down (pytorch issue 190489). The launcher
    # would then kill the main one as it writes the checkpoint, so leave without shutting down.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    _run_worker(Path(sys.argv[1]))
