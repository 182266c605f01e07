"""Trains FM or DeepFM on Criteo-shaped text and saves it. Importing and tracing are not timed.

usage: tensorflow_deep.py DATA MODEL_DIR BATCH WIDTH RATE TABLE_ROWS [UNITS...]
"""

import json
import math
import os
import sys
import time
from pathlib import Path

import tensorflow as tf

FEATURES = 39
INITIAL_ACCUMULATOR = 0.1

data, model_dir = sys.argv[1], Path(sys.argv[2])
batch, width, rate, table_rows = (
    kind(text) for kind, text in zip((int, int, float, int), sys.argv[3:7], strict=True)
)
units = [int(text) for text in sys.argv[7:]]

cores = len(os.sched_getaffinity(0))
tf.config.threading.set_intra_op_parallelism_threads(cores)
tf.config.threading.set_inter_op_parallelism_threads(cores)


def parse(lines: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """The labels, each cell's row, the distinct rows, and each cell's place among those."""
    labels, *columns = tf.io.decode_csv(
        lines, [0.0] + [""] * FEATURES, field_delim="\t", use_quote_delim=False
    )
    hashes = tf.stack([tf.strings.to_hash_bucket_fast(c, table_rows) for c in columns], axis=1)
    # A shift for each column keeps equal text in two columns apart, more cheaply than a prefix.
    shifts = tf.range(FEATURES, dtype=tf.int64) * (table_rows // FEATURES)
    # An empty cell reads the last row, which is zeros, and its gradient has no place.
    empty = tf.equal(hashes, tf.strings.to_hash_bucket_fast("", table_rows))
    keys = tf.where(empty, tf.cast(table_rows, tf.int64), (hashes + shifts) % table_rows)
    rows, places = tf.unique(tf.reshape(keys, [-1]))
    return labels, keys, rows, tf.where(empty, -1, tf.reshape(places, [-1, FEATURES]))


def initial_table(columns: int) -> tf.Tensor:
    drawn = tf.random.truncated_normal([table_rows, columns], stddev=0.01 / math.sqrt(columns))
    return tf.concat([drawn, tf.zeros([1, columns])], 0)


def initial_dense() -> list[tf.Tensor]:
    if not units:
        return [tf.zeros([1])]
    tensors = []
    for fan_in, fan_out in zip([FEATURES * width, *units], [*units, 1], strict=True):
        limit = math.sqrt(6 / (fan_in + fan_out))
        tensors += [tf.random.uniform([fan_in, fan_out], -limit, limit), tf.zeros([fan_out])]
    return tensors


def logits(wide: tf.Tensor, deep: tf.Tensor) -> tf.Tensor:
    # Sums are written as products, which TensorFlow does faster, gradients included.
    hidden = tf.reshape(deep, [-1, FEATURES * width])
    sums = hidden @ tf.tile(tf.eye(width), [FEATURES, 1])
    squares = tf.square(hidden) @ tf.ones([FEATURES * width, 1])
    fm = tf.reduce_sum(wide, [1, 2]) + 0.5 * (tf.reduce_sum(tf.square(sums), 1) - squares[:, 0])
    if not units:
        return fm + dense[0]
    for kernel, bias in zip(dense[:-2:2], dense[1:-2:2], strict=True):
        hidden = tf.nn.relu(tf.nn.bias_add(hidden @ kernel, bias))
    return fm + tf.nn.bias_add(hidden @ dense[-2], dense[-1])[:, 0]


def step(labels: tf.Tensor, keys: tf.Tensor, rows: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Learns a batch, and returns the sum of its losses from before."""
    inputs = [tf.gather(table, keys) for table in tables]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        losses = tf.nn.sigmoid_cross_entropy_with_logits(labels, logits(*inputs))
        loss = tf.reduce_mean(losses)
    of_inputs, of_dense = tape.gradient(loss, (inputs, dense))
    for table, accumulator, gradient in zip(tables, table_slots, of_inputs, strict=True):
        tf.raw_ops.ResourceSparseApplyAdagrad(
            var=table.handle,
            accum=accumulator.handle,
            lr=rate,
            grad=tf.math.unsorted_segment_sum(gradient, places, tf.size(rows)),
            indices=rows,
        )
    for variable, accumulator, gradient in zip(dense, dense_slots, of_dense, strict=True):
        tf.raw_ops.ResourceApplyAdagrad(
            var=variable.handle, accum=accumulator.handle, lr=rate, grad=gradient
        )
    return tf.reduce_sum(losses)


@tf.function
def train(batches: tf.data.Dataset) -> tuple[tf.Tensor, tf.Tensor]:
    total, examples = tf.constant(0, tf.float64), 0
    for labels, keys, rows, places in batches:
        total += tf.cast(step(labels, keys, rows, places), tf.float64)
        examples += tf.size(labels)
    return total, examples


def accumulators(variables: list[tf.Variable]) -> list[tf.Variable]:
    return [tf.Variable(tf.fill(variable.shape, INITIAL_ACCUMULATOR)) for variable in variables]


tf.random.set_seed(1)
tf.zeros([1]).numpy()  # Starts the runtime.
started = time.perf_counter()
tables = [tf.Variable(initial_table(columns)) for columns in (1, width)]
dense = [tf.Variable(tensor) for tensor in initial_dense()]
table_slots, dense_slots = accumulators(tables), accumulators(dense)
seconds = time.perf_counter() - started

lines = tf.data.TextLineDataset(data, buffer_size=1 << 20)
dataset = lines.batch(batch).map(parse, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
traced = train.get_concrete_function(dataset)
traced(dataset.take(0))  # The first call optimises the graph.

started = time.perf_counter()
total, examples = traced(dataset)
tf.train.Checkpoint(all=tables + dense + table_slots + dense_slots).write(str(model_dir / "model"))
seconds += time.perf_counter() - started
print(
    json.dumps(
        {"seconds": seconds, "examples": int(examples), "loss": float(total) / int(examples)}
    )
)
