"""Requests a second to /predict against /healthz, under wrk on loopback."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import (
    CONFIG,
    FRESHET,
    WORK_DIR,
    BenchError,
    describe_hardware,
    measure,
    prepare_data,
)

FIELDS = [f"count{n}" for n in range(1, 14)] + [f"id{n}" for n in range(1, 27)]
REQUESTS = 10_000
WRK = ["wrk", "--threads", "1", "--connections", "32", "--duration", "2s", "--latency"]
# Sends each line of a file in turn, so that the model's rows are not all in the nearest cache.
SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, nil, body)
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
"""


@contextmanager
def serving(model: Path) -> Iterator[str]:
    """Gives the URL of a trainer that has restored the model and waits for input."""
    command: list[str | Path] = [FRESHET, "train", CONFIG, "--model-dir", model, "--input", "-"]
    with subprocess.Popen(
        [*command, "--listen", "0"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            found = (re.search(r"listening on (\S+)/", line) for line in process.stderr or [])
            url = next(filter(None, found), None)
            if url is None:
                raise BenchError("freshet train did not listen")
            yield url[1]
        finally:
            process.terminate()
            process.communicate()


def load(url: str, *arguments: str | Path) -> tuple[float, str]:
    """The rate, and the 99th percentile of the latency."""
    report = measure([*WRK, url, *arguments]).stdout
    rate = re.search(r"Requests/sec:\s+(\S+)", report)
    tail = re.search(r"99%\s+(\S+)", report)
    if not rate or not tail or "Socket errors" in report or "Non-2xx" in report:
        raise BenchError(f"wrk met errors:\n{report}")
    return float(rate[1]), tail[1]


def as_request(row: str) -> str:
    return json.dumps(dict(zip(FIELDS, row.rstrip("\n").split("\t")[1:], strict=True)))


def check_digits(url: str, model: Path, rows: Path, bodies: list[str]) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/predict", f"[{','.join(bodies)}]".encode()) as response:
        served = json.load(response, parse_float=str, parse_int=str)["predictions"]
    if served != measure([FRESHET, "predict", model, "--input", rows]).stdout.split():
        raise BenchError("/predict and freshet predict differ")


def bench_http(options: argparse.Namespace) -> None:
    data = prepare_data(options.rows, "tsv")
    with data.path.open() as file:
        rows = [row for _, row in zip(range(REQUESTS), file, strict=False)]
    bodies = [as_request(row) for row in rows]
    with tempfile.TemporaryDirectory(prefix="http-", dir=WORK_DIR) as name:
        model, sample, lines, script = (Path(name, n) for n in ("model", "tsv", "json", "lua"))
        sample.write_text("".join(rows))
        lines.write_text("\n".join(bodies))
        script.write_text(SCRIPT)
        measure([FRESHET, "train", CONFIG, "--model-dir", model, "--input", data.path])
        with serving(model) as url:
            check_digits(url, model, sample, bodies)
            pairs = [
                (load(f"{url}/healthz"), load(f"{url}/predict", "--script", script, "--", lines))
                for _ in range(options.runs)
            ]

    print(f"\nHTTP on one thread, {len(FIELDS)} fields, {data.keys:,} keys: {describe_hardware()}")
    for path, runs in zip(("/healthz", "/predict"), zip(*pairs, strict=True), strict=True):
        rate, tail = sorted(runs)[len(runs) // 2]
        print(f"  {path:<18}{rate:,.0f} requests/s, p99 {tail}, no errors")
    ratios = [predict[0] / health[0] for health, predict in pairs]
    print(
        f"  {'ratio of rates':<18}{statistics.median(ratios):.2f} "
        f"(median of {options.runs}, from {min(ratios):.2f} to {max(ratios):.2f})"
    )
