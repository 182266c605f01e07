"""Checks that TensorFlow finds in a checkpoint what Freshet says is there."""

import json
import random
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from checks import require, run, run_checks

BUCKETS = 1000
TENSOR_TYPES = {
    "keys": np.int64,
    "values": np.float32,
    "versions": np.int64,
    "freqs": np.int64,
    "keys_filtered": np.int64,
    "versions_filtered": np.int64,
    "freqs_filtered": np.int64,
    "partition_offset": np.int32,
    "partition_filter_offset": np.int32,
}

RECORDS = 30_000
START_TIME = 1_600_000_000
EXTREME_IDS = (-(2**63), -1000, -2, 0, 2**63 - 2)
EARLY_IDS = range(-900_020, -900_000)  # Common at first, then absent for longer than a lifetime.
CONFIG = """
data_config {
  label_fields: "label"
  input_fields { input_name: "label" input_type: INT32 }
  input_fields { input_name: "time" input_type: INT64 }
  input_fields { input_name: "user" input_type: INT64 }
  input_fields { input_name: "item" }
  input_fields { input_name: "unused" }
}
stream_config { time_field: "time" step_secs: 100 }
feature_config {
  features { feature_type: IdFeature input_names: "user" }
  features { feature_type: IdFeature input_names: "item" }
  features { feature_type: IdFeature input_names: "unused" }
}
model_config {
  model_class: "Linear"
  ev_params { filter_freq: 3 steps_to_live: 100 }
}
"""
FTRL = """
train_config {
  optimizer_config {
    ftrl_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.1 } } }
  }
}
"""


@dataclass
class Row:
    admitted: bool
    freq: int
    version: int
    values: list[float]
    slots: dict[str, list[float]] = field(default_factory=dict)


@dataclass
class Optimizer:
    """Its config text, and the widths that it gives a row's values and slots."""

    config: str
    width: int
    slots: dict[str, int]


OPTIMIZERS = (
    Optimizer(FTRL, 1, {"Ftrl": 1, "Ftrl_1": 1}),
    Optimizer("", 4, {"Ftrl": 4, "Scale": 2}),
)

Table = dict[int, Row]
Tensors = dict[str, np.ndarray]


def table_name(feature: str) -> str:
    return f"input_layer/{feature}_embedding/embedding_weights"


def generate_records() -> str:
    """One record a second, with enough rare ids that many are still waiting at the end."""
    rng = random.Random(1)
    lines = []
    for index in range(RECORDS):
        if index < RECORDS // 10 and index % 5 == 0:
            user = rng.choice(EARLY_IDS)
        elif index % 50 == 0:
            user = rng.choice(EXTREME_IDS)
        else:
            user = rng.randrange(-2500, 2500)
        label = int(rng.random() < (0.6 if user % 2 else 0.2))
        lines.append(f"{label},{START_TIME + index},{user},item{rng.randrange(4000)},\n")
    return "".join(lines)


def to_float32(values: list[float]) -> list[float]:
    """Undoes the rounding to decimal, so that rows can be compared exactly."""
    return np.array(values, dtype=np.float32).tolist()


def parse_rows(text: str) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for line in map(json.loads, text.splitlines()):
        table = tables.setdefault(line["table"], {})
        require(int(line["key"]) not in table, f"inspect repeats {line}")
        table[int(line["key"])] = Row(
            line["admitted"],
            int(line["freq"]),
            int(line["version"]),
            to_float32(line["values"]),
            {name: to_float32(values) for name, values in line["slots"].items() if values},
        )
    return tables


def check_buckets(name: str, keys: np.ndarray, offsets: np.ndarray) -> None:
    buckets = keys % BUCKETS  # NumPy's is the floor modulus.
    require(np.all(np.diff(buckets) >= 0), f"{name} is not in bucket order")
    expected = np.searchsorted(buckets, np.arange(BUCKETS + 1))
    require(np.array_equal(offsets, expected), f"the offsets of {name} do not bound its buckets")


def read_variable(tensors: Tensors, variable: str, width: int) -> Table:
    """Reads the nine tensors of one part of a table, or of one of its slots."""
    nine = {}
    for suffix, dtype in TENSOR_TYPES.items():
        name = f"{variable}-{suffix}"
        require(name in tensors, f"there is no tensor {name}")
        require(tensors[name].dtype == dtype, f"{name} is {tensors[name].dtype}")
        shape = tensors[name].shape
        row_shape = (width,) if suffix == "values" else ()
        require(shape and shape[1:] == row_shape, f"{name} is {shape}")
        nine[suffix] = tensors[name]
    check_buckets(f"{variable}-keys", nine["keys"], nine["partition_offset"])
    check_buckets(
        f"{variable}-keys_filtered", nine["keys_filtered"], nine["partition_filter_offset"]
    )

    rows: Table = {}
    for admitted, ending in ((True, ""), (False, "_filtered")):
        columns = [nine[name + ending].tolist() for name in ("keys", "freqs", "versions")]
        columns.append(nine["values"].tolist() if admitted else [[] for _ in columns[0]])
        require(len(set(map(len, columns))) == 1, f"the tensors of {variable} differ in length")
        for key, freq, version, values in zip(*columns, strict=True):
            require(key not in rows, f"{variable} repeats key {key}")
            rows[key] = Row(admitted, freq, version, values)
    return rows


def read_part(tensors: Tensors, part: str, optimizer: Optimizer) -> Table:
    def counters(rows: Table) -> dict[int, tuple[bool, int, int]]:
        return {key: (row.admitted, row.freq, row.version) for key, row in rows.items()}

    rows = read_variable(tensors, part, optimizer.width)
    for slot, width in optimizer.slots.items():
        slot_rows = read_variable(tensors, f"{part}/{slot}", width)
        require(counters(slot_rows) == counters(rows), f"{part}/{slot} has other keys or counts")
        for key, slot_row in slot_rows.items():
            if slot_row.admitted:
                rows[key].slots[slot] = slot_row.values
    return rows


def read_table(tensors: Tensors, name: str, optimizer: Optimizer) -> Table:
    """Joins the parts, which are numbered from 0 without a gap. An empty table has one too."""
    parts = {tensor.split("-")[0] for tensor in tensors if tensor.startswith(f"{name}/part_")}
    count = len({part.removeprefix(name).split("/")[1] for part in parts})
    require(count > 0, f"the checkpoint has no part of {name}")
    table: Table = {}
    for number in range(count):
        rows = read_part(tensors, f"{name}/part_{number}", optimizer)
        require(table.keys().isdisjoint(rows), f"two parts of {name} share a key")
        table |= rows
    return table


def compare_table(name: str, found: Table, reported: Table, sizes: dict[str, int]) -> None:
    for key in sorted(found.keys() | reported.keys()):
        theirs, ours = found.get(key), reported.get(key)
        require(theirs == ours, f"{name}, key {key}: TensorFlow has {theirs}, Freshet {ours}")
    keys = sum(row.admitted for row in found.values())
    waiting = len(found) - keys
    require(
        (keys, waiting) == (sizes["keys"], sizes["waiting_keys"]),
        f"{name} has {keys} keys and {waiting} waiting, but inspect says {sizes}",
    )
    print(f"{name}: {keys} keys and {waiting} waiting keys agree")


def check_coverage(tables: dict[str, Table]) -> None:
    """Agreement means little unless the model holds the cases that the records aim at."""
    users = tables[table_name("user")]
    require(all(key in users for key in EXTREME_IDS), "ids are not stored as themselves")
    require(not any(key in users for key in EARLY_IDS), "expired ids were saved")
    states = {row.admitted for key, row in users.items() if key < 0}
    require(states == {True, False}, "negative ids are not both admitted and waiting")
    items = tables[table_name("item")]
    require(any(any(row.values) for row in items.values()), "no item has a weight")
    require(not tables[table_name("unused")], "the feature that is always empty has keys")


def check(freshet: str, directory: Path, optimizer: Optimizer) -> None:
    config, records, model = (directory / name for name in ("job.config", "records.csv", "model"))
    config.write_text(CONFIG + optimizer.config)
    records.write_text(generate_records())
    output = run(freshet, "train", config, "--input", records, "--model-dir", model)
    summary = json.loads(output.splitlines()[-1])
    require(summary["examples"] == RECORDS, f"not every record was learned: {summary}")
    sizes = json.loads(run(freshet, "inspect", model))["tables"]
    reported = parse_rows(run(freshet, "inspect", model, "--rows"))

    # Reading every tensor has TensorFlow verify every checksum.
    reader = tf.train.load_checkpoint(str(model))
    tensors = {
        name: np.asarray(reader.get_tensor(name)) for name in reader.get_variable_to_shape_map()
    }
    step = tensors.get("global_step")
    require(step is not None, "there is no global_step")
    require(step.dtype == np.int64 and step.shape == (), "global_step is not an int64 scalar")
    batches = summary["examples"] // 32
    require(step == batches, f"global_step is {step}, but {batches} batches were trained")

    names = {table_name(feature) for feature in ("user", "item", "unused")}
    stored = {name.split("/part_")[0] for name in tensors if "/part_" in name}
    require(stored == names, f"the checkpoint's tables are {sorted(stored)}")
    require(reported.keys() <= names == sizes.keys(), "inspect names other tables")
    tables = {name: read_table(tensors, name, optimizer) for name in sorted(names)}
    for name, table in tables.items():
        compare_table(name, table, reported.get(name, {}), sizes[name])
    check_coverage(tables)
    print(f"TensorFlow {tf.__version__} read all {len(tensors)} tensors at step {step}")


if __name__ == "__main__":
    run_checks(partial(check, optimizer=optimizer) for optimizer in OPTIMIZERS)
