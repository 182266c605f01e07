"""Predictions from a linear model: one at a time beside training, and a file at once."""

import argparse
import statistics
import tempfile
from pathlib import Path

from harness import (
    CONFIG,
    FRESHET,
    ROOT,
    WORK_DIR,
    BenchError,
    Side,
    compare,
    describe_hardware,
    last_json,
    measure,
    prepare_data,
    run_side,
)
from linear import VW_FLAGS

PREDICT_BENCH = ROOT / "build/tests/bench/predict_bench"


def bench_latency(options: argparse.Namespace) -> None:
    data = prepare_data(options.rows, "tsv")
    side = Side("Freshet", lambda model: [PREDICT_BENCH, CONFIG, data.path, model])
    runs = [last_json(run_side(side)) for _ in range(options.runs)]
    mid = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    print(f"\nOne prediction beside training: {describe_hardware()}")
    print("  {keys:,.0f} keys, {evicted_keys:,.0f} evicted, {checkpoints:.0f} saves".format(**mid))
    print(f"  {'training alone':<24}{mid['training_ns']:.0f} ns an example, on one thread")
    for label, name, base in (
        ("median, at full size", "large_median_ns", "training_ns"),
        ("median, from the start", "median_ns", "training_ns"),
        ("p99.9, from the start", "p999_ns", "median_ns"),
    ):
        print(f"  {label:<24}{mid[name]:.0f} ns, {mid[name] / mid[base]:.2f} times the {base[:-3]}")


def bench_vw(options: argparse.Namespace) -> None:
    """Each side loads its model, and writes a prediction for each row to standard output."""
    tsv, text = prepare_data(options.rows, "tsv"), prepare_data(options.rows, "vw")
    vw = [options.vw_python, "-m", "vowpalwabbit", "--quiet", "-d", text.path]
    with tempfile.TemporaryDirectory(prefix="model-", dir=WORK_DIR) as directory:
        ours, theirs = Path(directory, "freshet"), Path(directory, "model.vw")
        measure([*vw, *VW_FLAGS.split(), "-f", theirs])
        measure([FRESHET, "train", CONFIG, "--model-dir", ours, "--input", tsv.path])
        peer = Side("Vowpal Wabbit -t", lambda _: [*vw, "-t", "-i", theirs, "-p", "/dev/stdout"])
        freshet = Side("freshet predict", lambda _: [FRESHET, "predict", ours, "--input", tsv.path])
        for runs in compare(peer, freshet, tsv, options.runs):
            if runs[0].stdout.count("\n") != tsv.rows:
                raise BenchError(f"one side did not predict {tsv.rows} rows")
