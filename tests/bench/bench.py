"""Times Freshet against its peers, as whole processes that take turns on the same rows."""

import argparse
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
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / "tests/bench/criteo.config"
BROKER = ROOT / "tests/kafka/broker"
FRESHET = ROOT / "build/freshet"
GENERATOR = ROOT / "build/tests/bench/generate_criteo"
DECODE_BENCH = ROOT / "build/tests/bench/decode_bench"
KAFKA_TOOL = ROOT / "build/tests/kafka/kafka_tool"
# On the build's disk rather than in /tmp, which may be memory and would make saving free.
WORK_DIR = ROOT / "build/bench"

SEED = 1
TOPIC = "criteo"
LOSS_TOLERANCE = 0.001
# The model of criteo.config.
VW_FLAGS = "--ftrl --ftrl_alpha 0.1 --ftrl_beta 1 --l1 0.1 --l2 1 --loss_function logistic -b 24"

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
        return measure(side.command(Path(directory)))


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


def freshet_loss(run: Run, data: Data) -> float:
    """The run's mean loss, once it is clear that it learned every row and key."""
    summary = json.loads(run.stdout.splitlines()[-1])
    if (summary["examples"], summary["keys"]) != (data.rows, data.keys):
        raise BenchError(f"expected {data.rows} examples and {data.keys} keys, but got {summary}")
    return float(summary["loss"])


def vw_loss(run: Run, data: Data) -> float:
    """The run's mean loss, once it is clear that it learned every row."""
    report = dict(re.findall(r"^(.+) = (\S+)$", run.stderr + run.stdout, re.MULTILINE))
    if report.get("number of examples") != str(data.rows):
        raise BenchError(f"Vowpal Wabbit did not learn {data.rows} examples\n{run.stderr[-2000:]}")
    return float(report["average loss"])


def against_vw(freshet: Side, options: argparse.Namespace) -> None:
    data = prepare_data(options.rows, "vw")
    command = [options.vw_python, "-m", "vowpalwabbit", *VW_FLAGS.split(), "-d", data.path]
    peer = Side("Vowpal Wabbit", lambda model: [*command, "-f", model / "model.vw"])
    theirs, ours = compare(peer, freshet, data, options.runs)
    their_losses = [vw_loss(run, data) for run in theirs]
    our_losses = [freshet_loss(run, data) for run in ours]
    print(f"  {'loss':<18}{peer.name} {their_losses[0]:.6f}, {freshet.name} {our_losses[0]:.6f}")
    for their, our in zip(their_losses, our_losses, strict=True):
        if not abs(their - our) <= LOSS_TOLERANCE:
            raise BenchError(f"the losses {their} and {our} differ by over {LOSS_TOLERANCE}")


def bench_vw(options: argparse.Namespace) -> None:
    tsv = prepare_data(options.rows, "tsv")
    against_vw(freshet_side(["--input", tsv.path], options.threads), options)


def bench_vw_text(options: argparse.Namespace) -> None:
    """Both sides read the very same file."""
    config = WORK_DIR / "vw.config"
    data = prepare_data(options.rows, "vw")
    model = CONFIG.read_text()
    config.write_text("data_config { format: VW }\n" + model[model.index("model_config") :])
    against_vw(freshet_side(["--input", data.path], options.threads, "VW text", config), options)


def bench_formats(options: argparse.Namespace) -> None:
    tsv = freshet_side(["--input", prepare_data(options.rows, "tsv").path], options.threads, "TSV")
    for kind, name in (("json", "JSON"), ("tfrecord", "TF_EXAMPLE")):
        data = prepare_data(options.rows, kind)
        arguments = ["--input", data.path, "--set", f"data_config {{ format: {name} }}"]
        sides = compare(tsv, freshet_side(arguments, options.threads, name), data, options.runs)
        losses = {freshet_loss(run, data) for runs in sides for run in runs}
        if len(losses) != 1:
            raise BenchError(f"{name} and TSV gave different losses: {losses}")


def bench_features(options: argparse.Namespace) -> None:
    flags = ["--benchmark_format=json", "--benchmark_min_time=0.05"]
    report = measure([DECODE_BENCH, *flags, f"--benchmark_repetitions={options.runs}"])
    costs: dict[str, list[float]] = {}
    for result in json.loads(report.stdout)["benchmarks"]:
        if result.get("error_occurred"):
            raise BenchError(f"{result['name']}: {result['error_message']}")
        if result["run_type"] == "iteration":
            costs.setdefault(result["name"], []).append(result["cpu_time"] / result["keys"])
    cost = {name: statistics.median(runs) for name, runs in costs.items()}
    print(f"\nNanoseconds a key, and the ratio to an id: {describe_hardware()}")
    shapes = ("train/3", "train/300", "decode/3", "decode/300")
    print(f"  {'work/columns':<18}" + "".join(f"{shape:>14}" for shape in shapes))
    for name in dict.fromkeys(name.split("/")[0] for name in cost):
        pairs = ((cost[f"{name}/{shape}"], cost[f"id/{shape}"]) for shape in shapes)
        print(f"  {name:<18}" + "".join(f"{own:8.1f}{own / base:5.1f}x" for own, base in pairs))


def bench_kafka(options: argparse.Namespace) -> None:
    if not options.beside_broker:
        rerun_beside_broker()
        return
    data = prepare_data(options.rows, "tsv")
    servers = os.environ["FRESHET_TEST_BROKER"]
    say(f"loading {data.rows:,} rows into {options.partitions} partitions")
    measure([KAFKA_TOOL, "load", servers, TOPIC, str(options.partitions), data.path])
    peer = Side("librdkafka alone", lambda _: [KAFKA_TOOL, "read", servers, TOPIC])
    run_side(peer)  # The broker is slower until Java has compiled its fetch path.
    source = f'kafka_train_input {{ server: "{servers}" topic: "{TOPIC}" }}'
    freshet = freshet_side(["--until-end", "--set", source], options.threads)
    _, ours = compare(peer, freshet, data, options.runs)
    losses = [freshet_loss(run, data) for run in ours]
    print(f"  {'loss':<18}{freshet.name} {losses[0]:.6f}")


def rerun_beside_broker() -> None:
    sys.stdout.flush()
    command: Command = [BROKER, "run", sys.executable, __file__, "--beside-broker", *sys.argv[1:]]
    if subprocess.run(command, check=False).returncode != 0:
        raise BenchError("the Kafka benchmark failed")


BENCHMARKS = {
    "vw": bench_vw,
    "vw-text": bench_vw_text,
    "formats": bench_formats,
    "features": bench_features,
    "kafka": bench_kafka,
}
NAMES = tuple(BENCHMARKS)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)} (all)")
    parser.add_argument("--rows", type=positive, default=5_000_000, help="default: %(default)s")
    parser.add_argument("--runs", type=positive, default=5, help="of each side (default: 5)")
    parser.add_argument("--threads", type=positive, help="Freshet's (default: its own choice)")
    parser.add_argument("--partitions", type=positive, default=3, help="default: %(default)s")
    # The run script asks which benchmarks are meant, installs their peers, and says where.
    parser.add_argument("--list", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--vw-python", default=sys.executable, help=argparse.SUPPRESS)
    parser.add_argument("--beside-broker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    options.names = options.names or NAMES
    for name in options.names:
        if name not in NAMES:
            parser.error(f"there is no benchmark '{name}'; choose from {', '.join(NAMES)}")
    return options


def main() -> None:
    options = parse_options()
    if options.list:
        print(*options.names)
        return
    for name in ["kafka"] if options.beside_broker else options.names:
        BENCHMARKS[name](options)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
