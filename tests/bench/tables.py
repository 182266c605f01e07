"""EmbeddingTable's memory, and its lookups against absl::flat_hash_map."""

import argparse
import statistics

from harness import ROOT, BenchError, describe_hardware, last_json, measure

TABLE_BENCH = ROOT / "build/tests/bench/table_bench"
KEYS = 10_000_000


def run(mode: str) -> dict[str, float]:
    return last_json(measure([TABLE_BENCH, mode, str(KEYS)]))


def bench_memory(_: argparse.Namespace) -> None:
    print(f"\nResident bytes a key, width 16, Adagrad, from {KEYS // 5:,} to {KEYS:,} keys")
    for name, mode in (("with a row", "memory"), ("waiting", "waiting")):
        result = run(mode)
        print(f"  {name:<18}{result['least']:.1f} to {result['most']:.1f}")


def bench_lookups(options: argparse.Namespace) -> None:
    pairs = [(run("map-lookups"), run("lookups")) for _ in range(options.runs)]
    if any(theirs["checksum"] != ours["checksum"] for theirs, ours in pairs):
        raise BenchError("the map and the table read different rows")
    print(f"\nLookups of width 32 among {KEYS:,} keys, on one thread: {describe_hardware()}")
    for name, runs in zip(("flat_hash_map", "Freshet"), zip(*pairs, strict=True), strict=True):
        print(f"  {name:<18}{statistics.median(result['rate'] for result in runs):,.0f} keys/s")
    ratios = [ours["rate"] / theirs["rate"] for theirs, ours in pairs]
    print(
        f"  {'ratio of rates':<18}{statistics.median(ratios):.2f} "
        f"(median of {options.runs}, from {min(ratios):.2f} to {max(ratios):.2f})"
    )
