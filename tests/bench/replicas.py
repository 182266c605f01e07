"""How far a follower trails its trainer over a real broker, and its memory over 100 reloads."""

import argparse
import tempfile

from harness import CONFIG, ROOT, WORK_DIR, BenchError, describe_hardware, last_json, measure

REPLICA_BENCH = ROOT / "build/tests/job/replica/replica_bench"
BROKER = ROOT / "tests/kafka/broker"
# Adds the broker's address, which is known only once it runs.
BESIDE_BROKER = (BROKER, "run", "sh", "-c", 'exec "$@" "$FRESHET_TEST_BROKER"', "sh")


def bench_replica(_: argparse.Namespace) -> None:
    WORK_DIR.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="model-", dir=WORK_DIR) as model:
        lag = last_json(measure([*BESIDE_BROKER, REPLICA_BENCH, "lag", CONFIG, f"{model}/lag"]))
        memory = last_json(measure([REPLICA_BENCH, "reloads", CONFIG, f"{model}/reloads"]))
    if lag["loads"] != 1:
        raise BenchError("the follower fell back on checkpoints, so the lag is not that of deltas")
    print(f"\nA follower behind a one-second delta interval: {describe_hardware()}")
    print(f"  {'trainer':<18}{lag['rate']:,} rows/s, up to {lag['keys']:,} keys")
    print(f"  {'lag of a row':<18}median {lag['median']:.2f} s, at most {lag['most']:.2f} s")
    print(f"\nResident memory over {memory['loads'] - 1} reloads of {memory['keys']:,} keys")
    for name in ("first", "tenth", "last", "most"):
        print(f"  {name:<18}{memory[name]:.0f} MiB")
