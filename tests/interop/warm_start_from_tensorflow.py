"""Has TensorFlow train and save fixed tables, whole and partitioned, and starts Freshet there."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from checks import require, run, run_checks

v1 = tf.compat.v1

ROWS = 30_000  # The numbers in the slices' names then take one, two and three bytes.
WIDTHS = {
    "input_layer/user_embedding/embedding_weights": 1,
    "input_layer_1/user_embedding/embedding_weights": 4,
}
KERNEL = "deep_feature/dnn_0/kernel"
CONFIG = f"""
data_config {{
  label_fields: "label"
  input_fields {{ input_name: "label" input_type: INT32 }}
  input_fields {{ input_name: "user" }}
}}
feature_configs {{ input_names: "user" hash_bucket_size: {ROWS} embedding_dim: 4 }}
model_config {{
  model_class: "WideAndDeep"
  feature_groups {{ group_name: "wide" feature_names: "user" wide_deep: WIDE }}
  feature_groups {{ group_name: "deep" feature_names: "user" wide_deep: DEEP }}
  wide_and_deep {{ dnn {{ hidden_units: 5 }} }}
}}
train_config {{ optimizer_config {{ adam_optimizer {{
  learning_rate {{ constant_learning_rate {{}} }}
}} }} }}
"""
SUFFIXES = ("", "/Adam", "/Adam_1")


def save(directory: Path, partitions: int) -> None:
    shapes = {name: [ROWS, width] for name, width in WIDTHS.items()} | {KERNEL: [4, 5]}
    partitioner = v1.fixed_size_partitioner(partitions) if partitions > 1 else None
    with tf.Graph().as_default():
        variables = [
            v1.get_variable(name, shape, partitioner=partitioner) for name, shape in shapes.items()
        ]
        loss = sum(tf.reduce_sum(tf.sin(tf.convert_to_tensor(v) * 50)) for v in variables)
        step = v1.train.AdamOptimizer().minimize(loss, v1.train.create_global_step())
        with v1.Session() as session:
            session.run(v1.global_variables_initializer())
            session.run(step)
            v1.train.Saver(sharded=True).save(session, str(directory / "model.ckpt"), 1)


def check(freshet: str, directory: Path, partitions: int) -> None:
    source, model, config, empty = (directory / n for n in ("source", "model", "config", "empty"))
    source.mkdir()
    save(source, partitions)
    config.write_text(f'{CONFIG} train_config {{ fine_tune_checkpoint: "{source}" }}')
    empty.touch()
    run(freshet, "train", config, "--input", empty, "--model-dir", model)

    theirs, ours = (tf.train.load_checkpoint(str(path)) for path in (source, model))
    rows = [json.loads(line) for line in run(freshet, "inspect", model, "--rows").splitlines()]
    for suffix in SUFFIXES:
        for name in WIDTHS:
            found = [
                row["slots"][suffix[1:]] if suffix else row["values"]
                for row in rows
                if row["table"] == name
            ]
            expected = theirs.get_tensor(name + suffix)
            require(np.array_equal(np.float32(found), expected), f"{name}{suffix} differs")
        name = KERNEL + suffix
        require(np.array_equal(ours.get_tensor(name), theirs.get_tensor(name)), f"{name} differs")
    require(ours.get_tensor("global_step") == 0, "the step did not restart")
    print(f"Freshet took TensorFlow's variables and slots from {partitions} partition(s)")


if __name__ == "__main__":
    run_checks(partial(check, partitions=partitions) for partitions in (1, 3))
