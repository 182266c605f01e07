"""What all benchmarks share: generated rows, and whole processes that take turns on them."""

import hashlib
import json
import os
import platform
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / "tests/bench/criteo.config"
FRESHET = ROOT / "build/freshet"
GENERATOR = ROOT / "build/tests/bench/generate_criteo"
# On the build's disk rather than in /tmp, which may be memory and would make saving free.
WORK_DIR = ROOT / "build/bench"

SEED = 1

Command = Sequence[str | Path]


class BenchError(Exception):
    """The benchmark did not run, or its two sides did not do the same work."""


@dataclass(frozen=True)
class Data:
    rows: int
    keys: int
    path: Path


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Side:
    name: str
    command: Callable[[Path], Command]  # Takes an empty directory for the model.
    times_itself: bool = False  # Its last line gives the "seconds" that count.


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr)


def measure(command: Command) -> Run:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        # Unlike Popen.wait, this gives the peak memory of the one child.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        output, errors = (file.read().decode(errors="replace") for file in (stdout, stderr))
    if process.returncode != 0:
        words = shlex.join(map(str, command))
        raise BenchError(f"{words} ended with status {process.returncode}\n{errors[-2000:]}")
    return Run(seconds, usage.ru_maxrss / 1024, output, errors)


def prepare_data(rows: int, kind: str) -> Data:
    """Generates the rows in one format, unless the same generator has done so before."""
    WORK_DIR.mkdir(parents=True, exist_ok=True)
    path = WORK_DIR / f"criteo-{rows}.{kind}"
    record = WORK_DIR / f"criteo-{rows}.{kind}.census"
    generator = hashlib.sha256(GENERATOR.read_bytes()).hexdigest()
    complete = path.exists() and record.exists()
    if not complete or json.loads(record.read_text())["generator"] != generator:
        say(f"generating {path}")
        record.unlink(missing_ok=True)
        census = json.loads(measure([GENERATOR, str(rows), str(SEED), kind, path]).stdout)
        record.write_text(json.dumps(census | {"generator": generator}))
    warm(path)
    return Data(rows, json.loads(record.read_text())["keys"], path)


def warm(path: Path) -> None:
    """Brings a file into the page cache, so that no run pays for the disk."""
    with path.open("rb", buffering=0) as file:
        while file.read(1 << 20):
            pass


def describe_hardware() -> str:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores = len(os.sched_getaffinity(0))
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model[1] if model else platform.machine()}, {cores} cores, {memory_gib:.0f} GiB"


def run_side(side: Side) -> Run:
    os.sync()  # Or this run would pay for writing what an earlier process left unsynced.
    with tempfile.TemporaryDirectory(prefix="model-", dir=WORK_DIR) as directory:
        run = measure(side.command(Path(directory)))
    return replace(run, seconds=last_json(run)["seconds"]) if side.times_itself else run


def compare(peer: Side, freshet: Side, data: Data, runs: int) -> tuple[list[Run], list[Run]]:
    """Prints each side's median rate and the median ratio. Returns the runs of each."""
    theirs: list[Run] = []
    ours: list[Run] = []
    for number in range(1, runs + 1):
        theirs.append(run_side(peer))
        ours.append(run_side(freshet))
        say(
            f"run {number} of {runs}: {peer.name} {theirs[-1].seconds:.2f} s, "
            f"{freshet.name} {ours[-1].seconds:.2f} s"
        )
    print(f"\n{freshet.name} against {peer.name}: {data.rows:,} rows, {data.keys:,} distinct keys")
    print(f"  {'hardware':<18}{describe_hardware()}")
    for side, results in ((peer, theirs), (freshet, ours)):
        seconds = statistics.median(run.seconds for run in results)
        peak_mib = max(run.peak_mib for run in results)
        rate = data.rows / seconds
        print(f"  {side.name:<18}{rate:,.0f} rows/s, {seconds:.2f} s, peak {peak_mib:,.0f} MiB")
    ratios = [their.seconds / our.seconds for their, our in zip(theirs, ours, strict=True)]
    print(
        f"  {'ratio of rates':<18}{statistics.median(ratios):.2f} "
        f"(median of {runs}, from {min(ratios):.2f} to {max(ratios):.2f})"
    )
    return theirs, ours


def freshet_side(
    arguments: Command, threads: int | None, name: str = "Freshet", config: Path = CONFIG
) -> Side:
    limit = ["--threads", str(threads)] if threads else []
    return Side(
        name, lambda model: [FRESHET, "train", config, "--model-dir", model, *arguments, *limit]
    )


def last_json(run: Run) -> dict[str, float]:
    return dict(json.loads(run.stdout.splitlines()[-1]))


def freshet_loss(run: Run, data: Data) -> float:
    """The run's mean loss, once it is clear that it learned every row and key."""
    summary = last_json(run)
    if (summary["examples"], summary["keys"]) != (data.rows, data.keys):
        raise BenchError(f"expected {data.rows} examples and {data.keys} keys, but got {summary}")
    return float(summary["loss"])
