"""What the benchmarks share: timing a `skin-epi` command, running R, and stating a result."""

import os
import re
import resource
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

CORES = len(os.sched_getaffinity(0))
_SAMPLING_SECONDS = 0.2
_STAGE = re.compile(r"(\w+) +([\d.]+) s  ")


@dataclass
class Measured:
    """Over the command and its workers."""

    seconds: float = 0
    peak_gb: float = 0
    busy_percent: float = 0
    # For each asset: its seconds, the seconds until it was stored, and the peak since the asset before.
    stages: dict[str, float] = field(default_factory=dict)
    stored_after: dict[str, float] = field(default_factory=dict)
    stage_peaks_gb: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_gb:.2f} GB at peak, cores {self.busy_percent:.0f}% busy"

    def peak_gb_until(self, stage: str) -> float:
        return max(list(self.stage_peaks_gb.values())[: list(self.stages).index(stage) + 1])

    def print_stages(self) -> None:
        for name, seconds in self.stages.items():
            if seconds >= 1:
                print(f"  {name:<24}{seconds:7.1f} s{self.stage_peaks_gb[name]:7.2f} GB", flush=True)


def skin_epi(study: Path, *arguments: str) -> Measured:
    """Runs the command as a user would, and reads the stages off its progress lines."""
    measured, lines, sizes = Measured(), [], [0.0]
    start, cpu = time.perf_counter(), _cpu_of_children()
    command = [sys.executable, "-m", "skin_epi_assets", "--study", str(study), *arguments]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    has_ended = threading.Event()

    def watch_memory() -> None:
        while not has_ended.wait(_SAMPLING_SECONDS):
            with suppress(psutil.NoSuchProcess):
                sizes.append(_resident_gb(process))

    threading.Thread(target=watch_memory, daemon=True).start()
    first_sample = 0
    for line in process.stderr:
        lines.append(line)
        if stage := _STAGE.match(line):
            measured.stages[stage[1]] = float(stage[2])
            measured.stored_after[stage[1]] = time.perf_counter() - start
            measured.stage_peaks_gb[stage[1]], first_sample = max(sizes[first_sample:]), len(sizes) - 1
    status = process.wait()
    has_ended.set()
    if status:
        sys.exit(f"skin-epi {' '.join(arguments)} failed:\n{''.join(lines)}")
    measured.seconds, measured.peak_gb = time.perf_counter() - start, max(sizes)
    measured.busy_percent = 100 * (_cpu_of_children() - cpu) / (CORES * measured.seconds)
    return measured


def _resident_gb(command: psutil.Process) -> float:
    """All private memory, plus the mapped files of the command and of one worker, as workers map the same.

    Proportional set sizes would count the shared matrix one and a half times when a worker unmaps it between
    two readings, and reading them slows the workers.
    """
    own, workers = command.memory_info(), [worker.memory_info() for worker in command.children(True)]
    private = sum(worker.rss - worker.shared for worker in workers)
    return (own.rss + private + max((worker.shared for worker in workers), default=0)) / 1e9


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_r(script: str, folder: Path, *arguments: object) -> list[float]:
    """The numbers that the script prints. BLAS gets one thread, as in our workers."""
    (folder / "peer.R").write_text(script)
    done = subprocess.run(
        ["Rscript", "peer.R", *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"R failed:\n{done.stderr}")
    return [float(number) for number in done.stdout.split()]


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_ratio(work: str, ours: float, peer: str, theirs: float, target: float) -> None:
    """A miss is printed and not raised, so that the other benchmarks still run. Different answers raise."""
    verdict = "met" if theirs >= target * ours else "MISSED"
    print(
        f"{work}: ours {ours:.3g} s, {peer} {theirs:.4g} s: {theirs / ours:.1f} times as fast "
        f"(target {target:g}: {verdict})",
        flush=True,
    )


def test_data() -> Path:
    if not (folder := os.environ.get("SKIN_EPI_TEST_DATA")):
        sys.exit("Set SKIN_EPI_TEST_DATA to the folder of real data and golden files.")
    return Path(folder)
