"""Several ranks against one process, and a model of where more machines stop helping."""

import argparse
import json
import math
import shlex
import statistics
from dataclasses import dataclass
from pathlib import Path

import deep
from harness import (
    CONFIG,
    WORK_DIR,
    BenchError,
    Command,
    Data,
    Run,
    Side,
    compare,
    freshet_loss,
    freshet_side,
    last_json,
    prepare_data,
    run_side,
)

MPIRUN = shlex.split(
    "mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader "
    "--mca oob_tcp_if_include lo --mca btl_vader_single_copy_mechanism none"
)
DEEPFM = f"deepfm {{ dnn {{ hidden_units: {deep.TOWER} use_bn: false }} l2_regularization: 0 }}"
SPEED_TARGET = 1.6
MEMORY_TARGET = 0.3
LOSS_TOLERANCE = 0.002
PROBE_STEPS = 1000

# What the model assumes of a network. None of it is measured.
MACHINES = (8, 32, 128)
BYTES_PER_SEC = 25e9 / 8
HOP_SECS = 20e-6
MESSAGE_SECS = 2e-6  # For each peer of an all-to-all.


@dataclass(frozen=True)
class Step:
    """One step of two ranks, as measured. The figures are for one rank."""

    secs: float
    calls: dict[str, float]
    sent: dict[str, float]
    waited: dict[str, float]


def on_ranks(ranks: int, config: Path, arguments: Command) -> Side:
    alone = freshet_side(arguments, 1, "1 rank", config)
    if ranks == 1:
        return alone
    return Side(f"{ranks} ranks", lambda model: [*MPIRUN, "-n", str(ranks), *alone.command(model)])


def step_of(run: Run, batch: int) -> Step:
    summary = json.loads(run.stdout.splitlines()[-1])
    steps = summary["examples"] / batch
    traffic = summary["traffic"]
    return Step(
        batch / summary["examples_per_sec"],
        {kind: spent["calls"] / steps for kind, spent in traffic.items()},
        {kind: spent["bytes"] / steps / 2 for kind, spent in traffic.items()},
        {kind: spent["secs"] / steps for kind, spent in traffic.items()},
    )


def probe_step(config: Path, path: Path, batch: int) -> Step:
    limits = f"data_config {{ batch_size: {batch} }} train_config {{ num_steps: {PROBE_STEPS} }}"
    return step_of(run_side(on_ranks(2, config, ["--input", path, "--set", limits])), batch)


def probe_undivided_work(data: Data) -> tuple[float, float]:
    """Upper bounds on the seconds a record that more ranks do not divide: rank 0's bookkeeping,
    and every rank's reading. They are all that a run with next to no model takes, on the rows cut
    to two columns and on the whole rows."""
    batch = 4096
    columns = CONFIG.read_text().partition("\nfeature_config")[0]
    narrow_columns = """data_config { separator: "\\t" label_fields: "clicked"
        input_fields { input_name: "clicked" } input_fields { input_name: "count1" } }"""
    narrow = WORK_DIR / "two-columns.tsv"
    with data.path.open() as rows, narrow.open("w") as out:
        out.writelines("\t".join(row.split("\t", 2)[:2]) + "\n" for row in rows)
    secs = []
    for path, text in ((narrow, narrow_columns), (data.path, columns)):
        config = WORK_DIR / "tiny.config"
        config.write_text(f"""{text}
            feature_configs {{ input_names: "count1" embedding_dim: 1 }}
            train_config {{ optimizer_config {{ adagrad_optimizer {{
              learning_rate {{ constant_learning_rate {{ learning_rate: {deep.RATE} }} }}
            }} }} }}
            model_config {{
              model_class: "FM" fm {{}}
              feature_groups {{ group_name: "wide" feature_names: "count1" wide_deep: WIDE }}
              feature_groups {{ group_name: "deep" feature_names: "count1" }}
            }}""")
        secs.append(probe_step(config, path, batch).secs / batch)
    return secs[0], max(secs[1] - secs[0], 0)


def network_secs(step: Step, machines: int) -> tuple[float, float]:
    """What a step would spend on the wire and on latency, with nothing overlapped."""
    remote = (machines - 1) / machines
    # Of two ranks, each sends half of its keys away, and only one sends notes to rank 0.
    wire_bytes = 2 * remote * (step.sent["exchange"] + step.sent["sum"])
    wire_bytes += 2 * step.sent["gather"] * (machines - 1)
    # The others are trees. A gather or a broadcast sends its size first, and a sum goes both ways.
    trees = step.calls["max"] + 2 * sum(step.calls[kind] for kind in ("sum", "gather", "broadcast"))
    latency = trees * math.log2(machines) * HOP_SECS
    latency += step.calls["exchange"] * (HOP_SECS + (machines - 1) * MESSAGE_SECS)
    return wire_bytes / BYTES_PER_SEC, latency


def print_model(config: Path, data: Data, step: Step, alone_per_sec: float) -> None:
    books, reading = probe_undivided_work(data)
    print(f"  {'undivided work':<18}at most {books * 1e9:.0f} ns a record of rank 0's bookkeeping,")
    print(f"  {'':<18}and {reading * 1e9:.0f} ns of reading on every rank")
    print(
        f"\nA MODEL, not a measurement: a single-threaded rank a machine, "
        f"{BYTES_PER_SEC * 8e-9:.0f} Gbit/s, {HOP_SECS * 1e6:.0f} us a hop, no stragglers.\n"
        "Milliseconds a step; 'own' is measured, on two ranks with the same records a rank.\n"
        "  machines   batch    own   wire  latency  books  reading  speed-up  (without reading)"
    )
    fixed = [(n, probe_step(config, data.path, 2 * deep.BATCH // n), deep.BATCH) for n in MACHINES]
    growing = [(n, step, n * deep.BATCH // 2) for n in MACHINES]
    for machines, own, batch in fixed + growing:
        wire, latency = network_secs(own, machines)
        others = batch - 2 * batch / machines  # Those of two ranks are in the measured step.
        parts = (own.secs, wire, latency, others * books, others * reading)
        times = "".join(
            f"{secs * 1e3:{width}.2f}" for secs, width in zip(parts, (7, 7, 9, 7, 9), strict=True)
        )
        gain, from_kafka = (batch / sum(part) / alone_per_sec for part in (parts, parts[:-1]))
        print(f"  {machines:8}{batch:8}{times}{gain:10.1f}  ({from_kafka:.1f})")


def bench_deepfm(options: argparse.Namespace) -> None:
    data = prepare_data(min(options.rows, deep.DEEPFM_ROWS), "tsv")
    config = deep.write_config("DeepFM", DEEPFM)
    one, two = (on_ranks(ranks, config, ["--input", data.path]) for ranks in (1, 2))
    alone, team = compare(one, two, data, options.runs)
    print(f"  {'target':<18}{SPEED_TARGET}")
    losses = [freshet_loss(runs[0], data) for runs in (alone, team)]
    print(f"  {'loss':<18}{losses[0]:.5f} and {losses[1]:.5f}")
    if abs(losses[0] - losses[1]) > LOSS_TOLERANCE:
        raise BenchError("the two did not learn the same")

    step = step_of(sorted(team, key=lambda run: run.seconds)[len(team) // 2], deep.BATCH)
    alone_per_sec = statistics.median(last_json(run)["examples_per_sec"] for run in alone)
    alone_ms = deep.BATCH / alone_per_sec * 1e3
    print(f"  {'a step':<18}{alone_ms:.2f} ms and {step.secs * 1e3:.2f} ms; for each rank:")
    for kind, calls in step.calls.items():
        print(
            f"    {kind:<16}{calls:.1f} calls, {step.sent[kind]:,.0f} bytes, "
            f"{step.waited[kind] * 1e3:.3f} ms"
        )
    print_model(config, data, step, alone_per_sec)


def bench_memory(options: argparse.Namespace) -> None:
    data = prepare_data(min(options.rows, deep.FM_ROWS), "tsv")
    config = deep.write_config("FM", "fm {}")
    print(f"\nPeak resident memory of the largest rank: FM, {data.keys:,} distinct keys")
    growth = []
    for ranks in (1, 4):
        first_step = ["--input", data.path, "--set", "train_config { num_steps: 1 }"]
        empty = run_side(on_ranks(ranks, config, first_step))
        side = on_ranks(ranks, config, ["--input", data.path])
        full = run_side(side)
        freshet_loss(full, data)
        growth.append(full.peak_mib - empty.peak_mib)
        print(f"  {side.name:<18}{full.peak_mib:,.0f} MiB, {growth[-1]:,.0f} MiB over one step's")
    print(f"  {'share':<18}{growth[1] / growth[0]:.1%} (target: at most {MEMORY_TARGET:.0%})")
