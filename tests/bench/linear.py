"""Linear models under FTRL, through each format and source."""

import argparse
import os
import re
import subprocess
import sys
from dataclasses import replace

from harness import (
    CONFIG,
    ROOT,
    WORK_DIR,
    BenchError,
    Command,
    Data,
    Run,
    Side,
    compare,
    describe_hardware,
    freshet_loss,
    freshet_side,
    last_json,
    measure,
    prepare_data,
    run_side,
    say,
)

BROKER = ROOT / "tests/kafka/broker"
KAFKA_TOOL = ROOT / "build/tests/kafka/kafka_tool"
LARGE_BENCH = ROOT / "build/tests/bench/large_bench"
WITHOUT_AVX512 = ROOT / "build/tests/bench/without_avx512.so"

DEFAULT_BATCH = 32
TOPIC = "criteo"
LOSS_TOLERANCE = 0.001
# The model of criteo.config.
VW_FLAGS = "--ftrl --ftrl_alpha 0.1 --ftrl_beta 1 --l1 0.1 --l2 1 --loss_function logistic -b 24"


def vw_loss(run: Run, data: Data) -> float:
    """The run's mean loss, once it is clear that it learned every row."""
    report = dict(re.findall(r"^(.+) = (\S+)$", run.stderr + run.stdout, re.MULTILINE))
    if report.get("number of examples") != str(data.rows):
        raise BenchError(f"Vowpal Wabbit did not learn {data.rows} examples\n{run.stderr[-2000:]}")
    return float(report["average loss"])


def behind(launcher: Command, side: Side) -> Side:
    return replace(side, command=lambda model: [*launcher, *side.command(model)])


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


def bench_vw_one_thread(options: argparse.Namespace) -> None:
    """Held to one core, so that reading and saving cannot use another."""
    side = freshet_side(["--input", prepare_data(options.rows, "tsv").path], 1, "One thread")
    against_vw(behind(["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))], side), options)


def bench_avx2(options: argparse.Namespace) -> None:
    data = prepare_data(options.rows, "tsv")
    widest = freshet_side(["--input", data.path], options.threads, "Widest vectors")
    avx2 = replace(behind(["env", f"LD_PRELOAD={WITHOUT_AVX512}"], widest), name="AVX2")
    sides = compare(widest, avx2, data, options.runs)
    if len({freshet_loss(run, data) for runs in sides for run in runs}) != 1:
        raise BenchError("the instruction sets gave different losses")


def bench_bounded(options: argparse.Namespace) -> None:
    """A key needs three occurrences, and lives for a fifth of the input."""
    data = prepare_data(options.rows, "tsv")
    lifetime = data.rows // 5 // DEFAULT_BATCH
    bounds = f"model_config {{ ev_params {{ filter_freq: 3 steps_to_live: {lifetime} }} }}"
    plain = freshet_side(["--input", data.path], options.threads, "Unbounded")
    bounded = freshet_side(["--input", data.path, "--set", bounds], options.threads, "Bounded")
    summary = last_json(compare(plain, bounded, data, options.runs)[1][0])
    print("  {keys:,} keys, {waiting_keys:,} waiting, {evicted_keys:,} evicted".format(**summary))


def bench_large(options: argparse.Namespace) -> None:
    data = prepare_data(options.rows, "tsv")
    result = last_json(run_side(Side("Freshet", lambda to: [LARGE_BENCH, CONFIG, data.path, to])))
    small, large = result["small_per_sec"], result["large_per_sec"]
    print(f"\nLearning with {result['keys']:,} keys, saves left out: {describe_hardware()}")
    print(f"  {large:,.0f} rows/s, against {small:,.0f} from empty tables: {large / small:.2f}")


def bench_vw_text(options: argparse.Namespace) -> None:
    """Both sides read the very same file."""
    config = WORK_DIR / "vw.config"
    data = prepare_data(options.rows, "vw")
    model = CONFIG.read_text()
    config.write_text("data_config { format: VW }\n" + model[model.index("model_config") :])
    against_vw(freshet_side(["--input", data.path], options.threads, "VW text", config), options)


def bench_self_tuning(options: argparse.Namespace) -> None:
    config = WORK_DIR / "self-tuning.config"
    data = prepare_data(options.rows, "tsv")
    config.write_text(CONFIG.read_text().partition("train_config")[0])
    single = freshet_side(["--input", data.path], options.threads, "One lane")
    lanes = freshet_side(["--input", data.path], options.threads, "Four lanes", config)
    losses = [freshet_loss(runs[0], data) for runs in compare(single, lanes, data, options.runs)]
    print(f"  {'loss':<18}{single.name} {losses[0]:.6f}, {lanes.name} {losses[1]:.6f}")


def bench_formats(options: argparse.Namespace) -> None:
    tsv = freshet_side(["--input", prepare_data(options.rows, "tsv").path], options.threads, "TSV")
    for kind, name in (("json", "JSON"), ("tfrecord", "TF_EXAMPLE")):
        data = prepare_data(options.rows, kind)
        arguments = ["--input", data.path, "--set", f"data_config {{ format: {name} }}"]
        sides = compare(tsv, freshet_side(arguments, options.threads, name), data, options.runs)
        losses = {freshet_loss(run, data) for runs in sides for run in runs}
        if len(losses) != 1:
            raise BenchError(f"{name} and TSV gave different losses: {losses}")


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
    command: Command = [BROKER, "run", sys.executable, *sys.argv, "--beside-broker"]
    if subprocess.run(command, check=False).returncode != 0:
        raise BenchError("the Kafka benchmark failed")
