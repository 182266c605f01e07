"""FM and DeepFM against the same models in TensorFlow."""

import argparse
from pathlib import Path

from harness import (
    CONFIG,
    ROOT,
    WORK_DIR,
    BenchError,
    Side,
    compare,
    freshet_loss,
    freshet_side,
    last_json,
    prepare_data,
)

PEER = ROOT / "tests/bench/peers/tensorflow_deep.py"

BATCH = 1024
WIDTH = 16
RATE = 0.05
TOWER = [256, 128, 64]
FM_ROWS = 2_000_000
DEEPFM_ROWS = 1_000_000
# The two sides draw different initial values, and TensorFlow's keys collide.
LOSS_TOLERANCE = 0.01


def write_config(name: str, model: str) -> Path:
    """The columns of the linear benchmarks, under another model."""
    columns = CONFIG.read_text().partition("\nfeature_config")[0]
    names = 'feature_names: ["count[1-13]", "id[1-26]"]'
    config = WORK_DIR / f"{name}.config"
    config.write_text(f"""{columns}
        data_config {{ batch_size: {BATCH} }}
        feature_config {{
          features {{ input_names: "count1" shared_names: "count[2-13]" embedding_dim: {WIDTH} }}
          features {{ input_names: "id1" shared_names: "id[2-26]" embedding_dim: {WIDTH} }}
        }}
        model_config {{
          model_class: "{name}" {model}
          feature_groups {{ group_name: "wide" {names} wide_deep: WIDE }}
          feature_groups {{ group_name: "deep" {names} wide_deep: DEEP }}
        }}
        train_config {{ optimizer_config {{ adagrad_optimizer {{
          learning_rate {{ constant_learning_rate {{ learning_rate: {RATE} }} }}
        }} }} }}""")
    return config


def bench(options: argparse.Namespace, rows: int, name: str, model: str, units: list[int]) -> None:
    data = prepare_data(min(options.rows, rows), "tsv")
    # A row for each key: TensorFlow initialises and saves no more than Freshet does.
    arguments = [str(number) for number in (BATCH, WIDTH, RATE, data.keys, *units)]
    peer = Side(
        "TensorFlow",
        lambda directory: [options.tensorflow_python, PEER, data.path, directory, *arguments],
        times_itself=True,
    )
    freshet = freshet_side(
        ["--input", data.path], options.threads, f"Freshet {name}", write_config(name, model)
    )
    theirs, ours = compare(peer, freshet, data, options.runs)
    summary, loss = last_json(theirs[0]), freshet_loss(ours[0], data)
    print(f"  {'loss':<18}TensorFlow {summary['loss']:.4f}, Freshet {loss:.4f}")
    if summary["examples"] != data.rows or abs(summary["loss"] - loss) > LOSS_TOLERANCE:
        raise BenchError(f"the two did not learn the same: {summary}, against a loss of {loss}")


def bench_fm(options: argparse.Namespace) -> None:
    bench(options, FM_ROWS, "FM", "fm {}", [])


def bench_deepfm(options: argparse.Namespace) -> None:
    model = f"deepfm {{ dnn {{ hidden_units: {TOWER} use_bn: false }} l2_regularization: 0 }}"
    bench(options, DEEPFM_ROWS, "DeepFM", model, TOWER)
