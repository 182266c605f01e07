"""Times SdcaOptimizerV2 alone, on a TSV file as one batch. The first call is not timed."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

rows = [line.split("\t") for line in Path(sys.argv[1]).read_text().splitlines()]
calls = int(sys.argv[2])
labels, *columns = zip(*rows, strict=True)
examples = [np.flatnonzero([bool(cell) for cell in column]) for column in columns]
ids = [np.array([int(cell, 16) for cell in column if cell]) for column in columns]
weight_ids = [np.unique(column) for column in ids]


@tf.function
def optimize(weights: list[tf.Tensor], state: tf.Tensor) -> tuple[tf.Tensor, ...]:
    return tf.raw_ops.SdcaOptimizerV2(
        sparse_example_indices=examples,
        sparse_feature_indices=ids,
        sparse_feature_values=[],
        dense_features=[],
        example_weights=np.ones(len(rows), np.float32),
        example_labels=np.array(labels, np.float32),
        sparse_indices=weight_ids,
        sparse_weights=weights,
        dense_weights=[],
        example_state_data=state,
        loss_type="logistic_loss",
        l1=0.0,
        l2=1.0,
        num_loss_partitions=1,
        num_inner_iterations=1,
        adaptive=False,
    )


weights = [tf.zeros(len(column)) for column in weight_ids]
state = tf.zeros([len(rows), 4])
seconds = []
for _ in range(calls + 1):
    start = time.perf_counter()
    state, deltas, _ = optimize(weights, state)
    seconds.append(time.perf_counter() - start)
    weights = [old + delta for old, delta in zip(weights, deltas, strict=True)]
print(json.dumps({"seconds": sum(seconds[1:]), "loss": float(np.mean(state[:, 1]))}))
