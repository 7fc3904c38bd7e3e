"""Classifies handwritten digits in batches, spread over Ray Data actors.

pip install . "ray[data]" scikit-learn
python3 examples/python/ray_batch_inference.py

The pictures are scikit-learn's copy of the UCI digits, by E. Alpaydin and C. Kaynak.
"""

import argparse
import os
import site
import tempfile
from pathlib import Path

import numpy as np
import ray
from sklearn.datasets import load_digits

import weft

MODEL = Path(__file__).resolve().parents[1] / "digits/digits.onnx"

Batch = dict[str, np.ndarray]


class Classifier:
    """Ray pickles the model for each actor, which loads it on a device of its own."""

    def __init__(self, model: weft.Model) -> None:
        self.model = model

    def __call__(self, batch: Batch) -> Batch:
        pictures = batch["picture"].reshape(-1, 1, 16, 16)
        probabilities = self.model.run({self.model.info.inputs[0].name: pictures})["probabilities"]
        return {
            "label": batch["label"],
            "answer": probabilities.argmax(axis=1),
            "process": np.full(len(pictures), os.getpid()),
        }


def digits() -> list[dict[str, object]]:
    """Enlarged from 8 to the model's 16 pixels a side."""
    data = load_digits()
    enlarge = np.array([np.interp(np.arange(16) / 2 - 0.25, range(8), row) for row in np.eye(8)])
    pictures = (enlarge.T @ (data.images / 16) @ enlarge).astype(np.float32)
    return [{"picture": x, "label": y} for x, y in zip(pictures, data.target, strict=True)]


def start_ray(address: str, home: str) -> None:
    """Unless its home has this file, a new cluster queries the clouds' metadata servers."""
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    if address == "local":
        os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home)
    ray.init(address, include_dashboard=False)


def main(home: str) -> None:
    parser = argparse.ArgumentParser(description="Classifies digits on Ray Data actors.")
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--address", default="local", help="of a Ray cluster; by default a new one")
    flags = parser.parse_args()

    # As bytes, the model travels in its pickle, so the nodes need share no files.
    model = weft.Model(MODEL.read_bytes())
    start_ray(flags.address, home)
    ray.data.DataContext.get_current().wait_for_min_actors_s = 300  # Or the first would do it all.
    rows = (
        ray.data.from_items(digits(), override_num_blocks=16)
        .map_batches(
            Classifier,
            fn_constructor_args=(model,),
            batch_size=128,
            compute=ray.data.ActorPoolStrategy(size=flags.actors),
            num_cpus=0.5,  # An actor mostly waits for its GPU.
        )
        .take_all()
    )
    ray.shutdown()

    correct = sum(row["answer"] == row["label"] for row in rows)
    actors = len({row["process"] for row in rows})
    print(f"{correct} of {len(rows)} correct, on {actors} actors")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
