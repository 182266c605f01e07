"""Every model, optimizer, feature type, format and way in, ranked by processor time a key."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from harness import ROOT, WORK_DIR, describe_hardware, freshet_side, last_json, measure, run_side
from linear import BROKER

WIDE_BENCH = ROOT / "build/tests/bench/wide_bench"

ROWS = 200_000
RUNS = 2  # The cheaper one counts.
MODELS = ("headline", "self-tuning", "linear-adam", "sdca", "fm", "deepfm")
GROWING = ("headline", "tags-500", "sdca", "fm")


def command(directory: str, rows: int, runs: int, *names: str) -> list[str | Path]:
    return [WIDE_BENCH, directory, str(rows), str(runs), *names]


def nanoseconds(result: dict[str, float]) -> float:
    return 1e9 * result["seconds"] / result["keys"]


def rank(directory: str, rows: int) -> None:
    names = measure([WIDE_BENCH]).stdout.split()
    on_kafka = [name for name in names if name.startswith("kafka")]
    commands = [command(directory, rows, RUNS, name) for name in names if name not in on_kafka]
    # The broker is slower until Java has compiled its fetch path.
    commands.append([BROKER, "run", *command(directory, rows, RUNS + 1, *on_kafka)])
    lines = [line for one in commands for line in measure(one).stdout.splitlines()]
    results = {result["name"]: result for result in map(json.loads, lines)}
    print(f"\nProcessor time a key, at the size of {rows:,} headline rows: {describe_hardware()}")
    print(f"  {'':<22}{'ns':>8}{'ratio':>8}{'bytes':>8}{'new keys':>10}")
    for name, result in sorted(results.items(), key=lambda item: -nanoseconds(item[1])):
        cost, keys = nanoseconds(result), result["keys"]
        print(
            f"  {name:<22}{cost:8.1f}{cost / nanoseconds(results['headline']):8.1f}"
            f"{result['bytes'] / keys:8.1f}{result['distinct'] / keys:10.1%}"
        )


def grow(directory: str, rows: int) -> None:
    print("\nTen times the input multiplies")
    print(f"  {'':<22}{'time':>8}{'memory':>8}{'distinct keys':>15}{'leaving ns':>12}")
    for name in GROWING:
        small, large = (measure(command(directory, size, 1, name)) for size in (rows, 10 * rows))
        time, keys = (last_json(large)[x] / last_json(small)[x] for x in ("seconds", "distinct"))
        memory, cost = large.peak_mib / small.peak_mib, nanoseconds(last_json(large))
        print(f"  {name:<22}{time:8.1f}{memory:8.1f}{keys:15.1f}{cost:12.1f}")


def start_up(directory: str, runs: int) -> None:
    print("\nThe whole program on 1,000 rows, by the clock")
    for name in MODELS:
        measure(command(directory, 1000, 1, name))
        arguments = ["--input", str(Path(directory, "records"))]
        side = freshet_side(arguments, None, name, Path(directory, "config"))
        seconds = statistics.median(run_side(side).seconds for _ in range(runs))
        print(f"  {name:<22}{1000 * seconds:8.0f} ms")


def bench_wide(options: argparse.Namespace) -> None:
    WORK_DIR.mkdir(parents=True, exist_ok=True)
    rows = min(options.rows, ROWS)
    with tempfile.TemporaryDirectory(prefix="wide-", dir=WORK_DIR) as directory:
        rank(directory, rows)
        grow(directory, rows)
        start_up(directory, options.runs)
