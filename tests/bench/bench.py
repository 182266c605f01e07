"""Times Freshet against its peers, as whole processes that take turns on the same rows."""

import argparse
import sys

import deep
import http_load
import linear
import predicting
import ranks
import replicas
import sdca
import tables
import wide
from harness import BenchError

BENCHMARKS = {
    "vw": linear.bench_vw,
    "vw-one-thread": linear.bench_vw_one_thread,
    "avx2": linear.bench_avx2,
    "bounded": linear.bench_bounded,
    "large": linear.bench_large,
    "vw-text": linear.bench_vw_text,
    "self-tuning": linear.bench_self_tuning,
    "formats": linear.bench_formats,
    "wide": wide.bench_wide,
    "kafka": linear.bench_kafka,
    "predict": predicting.bench_latency,
    "predict-vw": predicting.bench_vw,
    "http": http_load.bench_http,
    "replica": replicas.bench_replica,
    "sdca-tensorflow": sdca.bench_tensorflow,
    "sdca-liblinear": sdca.bench_liblinear,
    "fm-tensorflow": deep.bench_fm,
    "deepfm-tensorflow": deep.bench_deepfm,
    "ranks-deepfm": ranks.bench_deepfm,
    "ranks-memory": ranks.bench_memory,
    "table-memory": tables.bench_memory,
    "table-lookups": tables.bench_lookups,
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
    parser.add_argument("--tensorflow-python", default=sys.executable, help=argparse.SUPPRESS)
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
