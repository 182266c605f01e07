"""SDCA against TensorFlow's op, and against LIBLINEAR."""

import argparse
import math
import statistics
import tempfile
from pathlib import Path

from harness import (
    ROOT,
    SEED,
    WORK_DIR,
    BenchError,
    Data,
    Side,
    compare,
    describe_hardware,
    freshet_side,
    last_json,
    measure,
    prepare_data,
    run_side,
    say,
)

SDCA_BENCH = ROOT / "build/tests/bench/sdca_bench"
PEER = ROOT / "tests/bench/peers/tensorflow_sdca.py"

# Examples in a call, and calls.
BATCHES = ((1_000, 500), (10_000, 50), (100_000, 10))
LIBLINEAR_ROWS = 1_000_000
TOLERANCE = 1e-4
# LIBLINEAR's solvers for this objective, with stopping tolerances from loose to tight.
SOLVERS = {
    "0": (1e-2, 7e-3, 5e-3, 3e-3, 2e-3, 1e-3, 3e-4, 1e-4),
    "7": (30, 20, 15, 10, 7, 5, 3, 1, 0.3, 0.1),
}


def bench_tensorflow(options: argparse.Namespace) -> None:
    print(f"\nExample updates a second in SDCA's op, 39 sparse groups: {describe_hardware()}")
    for rows, calls in BATCHES:
        data = prepare_data(rows, "tsv")
        theirs, ours = [], []
        for _ in range(options.runs):
            theirs.append(
                last_json(measure([options.tensorflow_python, PEER, data.path, str(calls)]))
            )
            ours.append(last_json(measure([SDCA_BENCH, str(rows), str(SEED), str(calls)])))
        rates = [
            rows * calls / statistics.median(run["seconds"] for run in runs)
            for runs in (theirs, ours)
        ]
        print(
            f"  batches of {rows:<9,}TensorFlow {rates[0]:,.0f}, Freshet {rates[1]:,.0f}, "
            f"ratio {rates[1] / rates[0]:.1f}; "
            f"last loss {theirs[0]['loss']:.4f}, {ours[0]['loss']:.4f}"
        )


def sdca_side(data: Data, target_gap: float, threads: int | None) -> Side:
    config = WORK_DIR / f"sdca-{target_gap:g}.config"
    config.write_text(f"""
        data_config {{ format: LIBSVM }}
        model_config {{ model_class: "Linear" linear {{ bias: false }} }}
        train_config {{ optimizer_config {{ sdca_optimizer {{
          l2_reg: 1 window_examples: {data.rows} visits_per_example: 0 target_gap: {target_gap}
        }} }} }}""")
    return freshet_side(["--input", data.path], threads, config=config)


def liblinear_side(data: Data, solver: str, stop: float) -> Side:
    flags = ["-s", solver, "-e", str(stop)]
    return Side(
        " ".join(flags), lambda model: ["liblinear-train", "-q", *flags, data.path, model / "model"]
    )


def liblinear_objective(data: Data, directory: Path) -> float:
    """Of the model in the directory."""
    model, output = directory / "model", directory / "predictions"
    weights = map(float, model.read_text().partition("\nw\n")[2].split())
    measure(["liblinear-predict", "-b", "1", data.path, model, output])
    with data.path.open() as rows, output.open() as predictions:
        classes = next(predictions).split()
        loss = -sum(
            math.log(float(line.split()[classes.index(row.split(maxsplit=1)[0])]))
            for row, line in zip(rows, predictions, strict=True)
        )
    return loss + sum(weight * weight for weight in weights) / 2


def loosest_sufficient(data: Data, solver: str, optimum: float) -> tuple[float, Side]:
    """The solver at the first tolerance that brings it close enough, with its time."""
    for stop in SOLVERS[solver]:
        side = liblinear_side(data, solver, stop)
        with tempfile.TemporaryDirectory(dir=WORK_DIR) as directory:
            seconds = measure(side.command(Path(directory))).seconds
            excess = liblinear_objective(data, Path(directory)) / optimum - 1
        say(f"LIBLINEAR {side.name}: {seconds:.1f} s, {excess:.1e} above the optimum")
        if abs(excess) <= TOLERANCE:
            return seconds, side
    raise BenchError(f"LIBLINEAR's solver {solver} never agreed with the optimum {optimum}")


def bench_liblinear(options: argparse.Namespace) -> None:
    data = prepare_data(min(options.rows, LIBLINEAR_ROWS), "libsvm")
    optimum = last_json(run_side(sdca_side(data, 1e-7, options.threads)))["objective"]
    trials = [loosest_sufficient(data, solver, optimum) for solver in SOLVERS]
    _, fastest = min(trials, key=lambda trial: trial[0])
    freshet = sdca_side(data, TOLERANCE * optimum / data.rows, options.threads)
    print("\nTo within 1e-4 of the optimum, against LIBLINEAR's fastest settings", end="")
    _, ours = compare(fastest, freshet, data, options.runs)
    if any(last_json(run)["objective"] > optimum * (1 + TOLERANCE) for run in ours):
        raise BenchError("Freshet stopped short of the optimum")
