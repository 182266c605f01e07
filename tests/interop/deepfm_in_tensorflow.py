"""EasyRec's DeepFM in TensorFlow's ops, which must predict and learn as Freshet's does."""

import json
import random
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from checks import require, run, run_checks

BUCKETS = 50
WIDTH = 4
WIDE_WIDTH = 3
BATCH = 32
STEPS = 5
RATE = 0.02
DENSE_L2 = 0.01
EMBEDDING_L2 = 0.001
TOWERS = {"deep_feature": [8, 6], "final_dnn": [7, 5]}
TOLERANCE = 1e-5

HASHED = f"hash_bucket_size: {BUCKETS} embedding_dim: {WIDTH}"
CONFIG = f"""
data_config {{
  batch_size: {BATCH}
  label_fields: "label"
  input_fields {{ input_name: "label" input_type: INT32 }}
  input_fields {{ input_name: "clicks" }}
  input_fields {{ input_name: "user" }}
  input_fields {{ input_name: "tags" }}
  input_fields {{ input_name: "price" input_type: FLOAT }}
}}
feature_config {{
  features {{
    input_names: "clicks" feature_type: SequenceFeature {HASHED}
    sequence_combiner {{ attention {{}} }}
  }}
  features {{ input_names: "user" {HASHED} }}
  features {{
    input_names: "tags" feature_type: TagFeature {HASHED} kv_separator: ":" combiner: "mean"
  }}
  features {{ input_names: "price" feature_type: RawFeature embedding_dim: {WIDTH} }}
}}
model_config {{
  model_class: "DeepFM"
  feature_groups {{ group_name: "wide" feature_names: ["user", "tags", "price"] wide_deep: WIDE }}
  feature_groups {{ group_name: "deep" feature_names: ["clicks", "user", "tags", "price"] }}
  deepfm {{
    dnn {{ hidden_units: {TOWERS["deep_feature"]} }}
    final_dnn {{ hidden_units: {TOWERS["final_dnn"]} }}
    wide_output_dim: {WIDE_WIDTH}
    l2_regularization: {DENSE_L2}
  }}
  embedding_regularization: {EMBEDDING_L2}
}}
"""

COLUMNS = {
    "user": "user_embedding",
    "tags": "tags_weighted_by_tags_w_embedding",
    "price": "price_weighted_by_price_raw_proj_val_embedding",
}
WIDE = {feature: f"input_layer/{name}/embedding_weights" for feature, name in COLUMNS.items()}
DEEP = {feature: f"input_layer_1/{name}/embedding_weights" for feature, name in COLUMNS.items()}
CLICKS = "clicks_embedding/embedding_weights"
ATTENTION = "clicks_embedding/attention/kernel"
TABLES = [*WIDE.values(), *DEEP.values(), CLICKS]

Variables = dict[str, tf.Variable]


@dataclass
class Record:
    label: int
    clicks: list[str]
    user: str
    tags: list[tuple[str, float]]
    price: float

    def csv(self) -> str:
        tags = "|".join(f"{tag}:{weight}" for tag, weight in self.tags)
        return f"{self.label},{'|'.join(self.clicks)},{self.user},{tags},{self.price}\n"


def generate_records(count: int, users: int) -> list[Record]:
    rng = random.Random(count)
    records = []
    for _ in range(count):
        user, price = rng.randrange(users), round(rng.uniform(-1, 2), 2)
        clicks = [f"c{rng.randrange(30)}" for _ in range(rng.randint(1, 5))]
        tags = [(f"t{rng.randrange(20)}", rng.randint(1, 8) / 4) for _ in range(rng.randrange(4))]
        label = int(rng.random() < 0.2 + 0.4 * (user % 2) + 0.15 * price)
        records.append(Record(label, clicks, f"u{user}", tags, price))
    return records


def variable_shapes() -> dict[str, list[int]]:
    shapes = {CLICKS: [BUCKETS, WIDTH], ATTENTION: [WIDTH, 1]}
    for names, width in ((WIDE, WIDE_WIDTH), (DEEP, WIDTH)):
        shapes |= {n: [1 if f == "price" else BUCKETS, width] for f, n in names.items()}
    inputs = {"deep_feature": 4 * WIDTH, "final_dnn": 1 + WIDTH + TOWERS["deep_feature"][-1]}
    for tower, units in TOWERS.items():
        for i, (fan_in, fan_out) in enumerate(zip([inputs[tower], *units], units, strict=False)):
            shapes[f"{tower}/dnn_{i}/kernel"] = [fan_in, fan_out]
            for name in ("bias", "bn/gamma", "bn/beta", "bn/moving_mean", "bn/moving_variance"):
                shapes[f"{tower}/dnn_{i}/{name}"] = [fan_out]
    return shapes | {"output/kernel": [TOWERS["final_dnn"][-1], 1], "output/bias": [1]}


def hashed(texts: list[list[str]]) -> tf.RaggedTensor:
    return tf.strings.to_hash_bucket_fast(tf.ragged.constant(texts, tf.string), BUCKETS)


class Pass:
    """One batch through the model. In training it also moves the averages of batch norm."""

    def __init__(self, variables: Variables, records: list[Record], training: bool) -> None:
        self.variables = variables
        self.training = training
        self.touched: dict[str, tf.Tensor] = {}
        self.penalty = tf.constant(0.0)

        users = hashed([[r.user] for r in records])
        tags = hashed([[tag for tag, _ in r.tags] for r in records])
        inputs = {
            "user": (users, tf.ones_like(users, tf.float32)),
            "tags": (tags, tf.ragged.constant([[w for _, w in r.tags] for r in records])),
            "price": (tf.zeros_like(users), tf.ragged.constant([[r.price] for r in records])),
        }
        wide = [self.combine(WIDE[f], *inputs[f], "sum") for f in COLUMNS]
        deep = [
            self.combine(DEEP[f], *inputs[f], "mean" if f == "tags" else "sum") for f in COLUMNS
        ]
        deep.append(self.attend(hashed([r.clicks for r in records])))

        total = tf.reduce_sum(tf.concat(wide, 1), 1, keepdims=True)
        pairs = 0.5 * (tf.square(tf.add_n(deep)) - tf.add_n([tf.square(e) for e in deep]))
        hidden = self.tower("deep_feature", tf.concat(deep, 1))
        top = self.tower("final_dnn", tf.concat([total, pairs, hidden], 1))
        self.logits = self.dense("output", top)[:, 0]

    def penalised(self, tensor: tf.Tensor, strength: float) -> tf.Tensor:
        self.penalty += strength * tf.nn.l2_loss(tensor)
        return tensor

    def combine(
        self, table: str, keys: tf.RaggedTensor, weights: tf.RaggedTensor, combiner: str
    ) -> tf.Tensor:
        self.touched[table] = tf.unique(keys.values).y
        vectors = tf.nn.safe_embedding_lookup_sparse(
            self.variables[table], keys.to_sparse(), weights.to_sparse(), combiner
        )
        return self.penalised(vectors, EMBEDDING_L2)

    def attend(self, keys: tf.RaggedTensor) -> tf.Tensor:
        self.touched[CLICKS] = tf.unique(keys.values).y
        present = tf.sequence_mask(keys.row_lengths())[:, :, None]
        steps = tf.where(present, tf.gather(self.variables[CLICKS], keys.to_tensor()), 0)
        self.penalised(steps, EMBEDDING_L2)
        scores = steps @ self.penalised(self.variables[ATTENTION], DENSE_L2)
        shares = tf.nn.softmax(tf.where(present, scores, -1e30), axis=1)
        return self.penalised(tf.reduce_sum(shares * steps, 1), EMBEDDING_L2)

    def dense(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        kernel = self.penalised(self.variables[f"{name}/kernel"], DENSE_L2)
        return inputs @ kernel + self.variables[f"{name}/bias"]

    def tower(self, name: str, hidden: tf.Tensor) -> tf.Tensor:
        for i in range(len(TOWERS[name])):
            hidden = self.dense(f"{name}/dnn_{i}", hidden)
            *moments, beta, gamma = (
                self.variables[f"{name}/dnn_{i}/bn/{part}"]
                for part in ("moving_mean", "moving_variance", "beta", "gamma")
            )
            if self.training:
                averages, moments = moments, tf.nn.moments(hidden, [0])
                for average, moment in zip(averages, moments, strict=True):
                    average.assign(0.99 * average + 0.01 * moment)
            hidden = tf.nn.relu(tf.nn.batch_normalization(hidden, *moments, beta, gamma, 0.001))
        return hidden


def train_freshet(
    freshet: str, directory: Path, records: list[Record], optimizer: str, more: str = ""
) -> Variables:
    """The variables of the checkpoint, as TensorFlow reads them. An unseen key has zeros."""
    config, data, model = (directory / name for name in ("config", "train.csv", "model"))
    rate = f"learning_rate {{ constant_learning_rate {{ learning_rate: {RATE} }} }}"
    training = f"optimizer_config {{ {optimizer}_optimizer {{ {rate} }} }} {more}"
    config.write_text(f"{CONFIG} train_config {{ {training} }}")
    data.write_text("".join(record.csv() for record in records))
    summary = json.loads(run(freshet, "train", config, "--input", data, "--model-dir", model))
    require(summary["examples"] == len(records), f"not every record was learned: {summary}")

    reader = tf.train.load_checkpoint(str(model))
    variables = {}
    for name, shape in variable_shapes().items():
        if name in TABLES:
            keys, rows = (reader.get_tensor(f"{name}/part_0-{end}") for end in ("keys", "values"))
            values = tf.scatter_nd(keys[:, None], rows, shape)
        else:
            values = reader.get_tensor(name)
        require(list(values.shape) == shape, f"{name} has the shape {values.shape}")
        variables[name] = tf.Variable(values)
    return variables


def check_predictions(freshet: str, directory: Path) -> None:
    variables = train_freshet(freshet, directory, generate_records(1000 * BATCH, 20), "adam")
    records = generate_records(500, 40)  # Half of these users are new.
    data = directory / "new.csv"
    data.write_text("".join(record.csv() for record in records))
    ours = np.float32(run(freshet, "predict", directory / "model", "--input", data).split())
    theirs = tf.sigmoid(Pass(variables, records, training=False).logits).numpy()
    require(theirs.std() > 0.1, "the model has learned too little for agreement to mean much")
    difference = np.abs(ours - theirs).max()
    require(difference <= TOLERANCE, f"predictions differ by {difference}")
    print(f"DeepFM: {len(records)} predictions agree within {difference:.1e}")


def update(optimizer: str, step: int, state: list[tf.Variable], gradient: tf.Tensor) -> None:
    """`state` is the weights and then their slots."""
    var, *slots = (variable.handle for variable in state)
    if optimizer == "adagrad":
        tf.raw_ops.ResourceApplyAdagrad(var=var, accum=slots[0], lr=RATE, grad=gradient)
        return
    tf.raw_ops.ResourceApplyAdam(
        var=var,
        m=slots[0],
        v=slots[1],
        beta1_power=0.9**step,
        beta2_power=0.999**step,
        lr=RATE,
        beta1=0.9,
        beta2=0.999,
        epsilon=1e-8,
        grad=gradient,
    )


def train_tensorflow(variables: Variables, records: list[Record], optimizer: str) -> None:
    starts = {"adagrad": [0.1], "adam": [0.0, 0.0]}[optimizer]
    trained = {name: variable for name, variable in variables.items() if "moving" not in name}
    states = {
        name: [variable, *(tf.Variable(tf.fill(variable.shape, start)) for start in starts)]
        for name, variable in trained.items()
    }
    for step in range(STEPS):
        batch = records[step * BATCH : (step + 1) * BATCH]
        with tf.GradientTape() as tape:
            forward = Pass(variables, batch, training=True)
            labels = [float(record.label) for record in batch]
            losses = tf.nn.sigmoid_cross_entropy_with_logits(labels, forward.logits)
            loss = tf.reduce_mean(losses) + forward.penalty
        for name, gradient in tape.gradient(loss, trained).items():
            # Only the rows of a table that the batch touched take the step.
            rows = forward.touched.get(name, tf.range(trained[name].shape[0]))
            parts = [tf.Variable(tf.gather(whole, rows)) for whole in states[name]]
            update(optimizer, step + 1, parts, tf.gather(tf.convert_to_tensor(gradient), rows))
            for whole, part in zip(states[name], parts, strict=True):
                whole.scatter_nd_update(rows[:, None], part)


def check_training(freshet: str, directory: Path, optimizer: str) -> None:
    rng = np.random.default_rng(1)
    initial = {
        name: np.float32(rng.uniform(-0.5, 0.5, shape) + name.endswith(("gamma", "variance")))
        for name, shape in variable_shapes().items()
    }
    theirs = {name: tf.Variable(values) for name, values in initial.items()}
    prefix = tf.compat.v1.train.Saver(theirs).save(None, str(directory / "initial"))
    records = generate_records(STEPS * BATCH, 20)
    train_tensorflow(theirs, records, optimizer)
    ours = train_freshet(
        freshet, directory, records, optimizer, f'fine_tune_checkpoint: "{prefix}"'
    )

    largest = 0.0
    for name, values in initial.items():
        # Batch norm cancels the bias before it, whose gradient is then only rounding. Adam
        # magnifies that, and the moving mean follows the bias.
        cancelled = "/dnn_" in name and name.endswith("/bias")
        noisy = optimizer == "adam" and (cancelled or name.endswith("moving_mean"))
        moved = np.abs(theirs[name] - values).max()
        require(cancelled or moved > 10 * TOLERANCE, f"{name} hardly moved")
        difference = np.abs(ours[name] - theirs[name]).max()
        require(difference <= (RATE if noisy else TOLERANCE), f"{name} differs by {difference}")
        largest = max(largest, 0 if noisy else difference)
    print(f"DeepFM: after {STEPS} steps of {optimizer}, the weights agree within {largest:.1e}")


if __name__ == "__main__":
    trainings = (partial(check_training, optimizer=name) for name in ("adagrad", "adam"))
    run_checks([check_predictions, *trainings])
