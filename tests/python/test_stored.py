"""What users have stored must open in every later release.

Each folder in stored/ was written by one release, with `./dev python THIS_FILE FOLDER`, and never
changes. Add one whenever what is written changes.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import weft
from weft import nn

RELEASES = sorted((Path(__file__).parent / "stored").glob("*"))


def training():
    """Every layer that has state, under each optimiser."""
    generator = weft.Generator(7, device="cpu")
    drawn = {"device": "cpu", "generator": generator}
    model = nn.Sequential(
        nn.Embedding(5, 2, **drawn),
        nn.MultiHeadAttention(2, 1, **drawn),
        nn.Conv1d(2, 2, 1, **drawn),
        nn.BatchNorm(2, device="cpu"),
        nn.Dropout(0.25, generator=generator),
        nn.LayerNorm(2, device="cpu"),
        nn.RMSNorm(2, device="cpu"),
        nn.Linear(2, 1, **drawn),
    )
    optimizers = {
        "sgd": weft.optim.SGD(model, 0.01, momentum=0.9),
        "adam": weft.optim.Adam(model, 0.01, eps=1e-3),
        "adamw": weft.optim.AdamW(model, 0.01, eps=1e-3),
    }

    def step():
        tokens = generator.integers((8, 2), 0, 5)
        loss, gradients = weft.value_and_grad(lambda: weft.mean((model(tokens) - 1) ** 2), model)()
        for optimizer in optimizers.values():
            optimizer.step(gradients)
        return loss.item()

    return step, nn.Module(model=model, random=generator, **optimizers)


def fine_tuning():
    """An imported model with a causal mask, which 0.1 trained along with the weights."""
    graph = """masked (float[3, 3] x) => (float[3, 3] y)
        <float[3] w = {1, 2, 3}, float[3, 3] keep = {1, 0, 0, 1, 1, 0, 1, 1, 1}>
        { scaled = Mul(x, w) y = Mul(scaled, keep) }"""
    file = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}')
    model = weft.Model(file.SerializeToString(), "cpu")
    return nn.Module(model=model, optimizer=weft.optim.Adam(model, 0.1))


def write_fine_tuning(folder):
    checkpoint, x = fine_tuning(), np.ones((3, 3), np.float32)
    model = checkpoint.model
    checkpoint.optimizer.step(weft.grad(lambda: model({"x": x})["y"].sum(), model)())
    checkpoint.save(folder / "fine_tuned.safetensors")
    (folder / "fine_tuned.pickle").write_bytes(pickle.dumps(model))
    np.save(folder / "fine_tuned_output.npy", model.run({"x": x})["y"])


def write(folder):
    folder.mkdir(parents=True)
    write_fine_tuning(folder)
    step, checkpoint = training()
    step()
    checkpoint.save(folder / "checkpoint.safetensors")
    np.save(folder / "next_losses.npy", [step(), step()])

    graph = "scale (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Mul(x, w) }"
    file = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}')
    model = weft.Model(file.SerializeToString(), "cpu")
    model.parameters()["w"].assign(np.float32([3, 4]))
    tensor = weft.Tensor(np.int16([[1, -2]]), device="cpu")
    (folder / "objects.pickle").write_bytes(pickle.dumps((model, tensor)))


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_training_goes_on_from_a_checkpoint(release):
    step, checkpoint = training()
    checkpoint.load(release / "checkpoint.safetensors")
    assert [step(), step()] == pytest.approx(np.load(release / "next_losses.npy"), rel=1e-4)


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_pickled_model_and_tensor_load(release):
    model, tensor = pickle.loads((release / "objects.pickle").read_bytes())
    assert model.run({"x": np.float32([1, 10])})["y"].tolist() == [3, 40]
    assert (tensor.dtype, tensor.numpy().tolist()) == (np.int16, [[1, -2]])


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.filterwarnings("ignore:.*the optimiser does not train that tensor")
def test_a_fine_tuned_model_gives_what_it_gave(release):
    checkpoint = fine_tuning()
    checkpoint.load(release / "fine_tuned.safetensors")
    assert checkpoint.optimizer.step_count.item() == 1
    for model in checkpoint.model, pickle.loads((release / "fine_tuned.pickle").read_bytes()):
        output = model.run({"x": np.ones((3, 3), np.float32)})["y"]
        np.testing.assert_array_equal(output, np.load(release / "fine_tuned_output.npy"))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
