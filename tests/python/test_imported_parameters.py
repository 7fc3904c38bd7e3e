"""An imported model's parameters are its weights, and none of its masks or tables."""

import io

import numpy as np
import pytest
import torch

import weft

LENGTH, WIDTH = 6, 8


def constants():
    """Under names that give nothing away."""
    steps = torch.arange(LENGTH, dtype=torch.float32)
    frequencies = 100 ** -(torch.arange(0, WIDTH, 2) / WIDTH)
    angles = steps[:, None] * frequencies
    later = torch.ones(LENGTH, LENGTH).triu(1)
    blocks = (steps[:, None] // 2 != steps // 2).float()
    return {
        "a": torch.stack([angles.sin(), angles.cos()], -1).flatten(1),
        "b": torch.cat([angles, angles], -1).cos(),
        "c": torch.cat([angles, angles], -1).sin(),
        "d": frequencies,
        "e": later.masked_fill(later > 0, -torch.inf),
        "f": 1 - later,
        "g": blocks * -100,
        "h": -(steps[:, None] - steps).abs() / 4,
        "i": torch.tensor([1.0, 1, 1, 1, 0, 0])[:, None],
        "j": torch.rand(LENGTH, LENGTH),
        "running_var": torch.rand(WIDTH) + 1,
    }


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        for name, value in constants().items():
            self.register_buffer(name, value)
        weights = {
            "positions": torch.randn(LENGTH, WIDTH),
            "fresh_positions": torch.zeros(1, LENGTH, WIDTH),
            "relative_bias": torch.randn(LENGTH, LENGTH),
            "mask_token": torch.randn(WIDTH),
            "gain": torch.ones(WIDTH),
            "gate_bias": torch.tensor([0.0, 0, 1, 1, 0, 0, 0, 0]),
            "log_std": torch.linspace(1, 0.1, WIDTH),
            "identity": torch.eye(WIDTH),
            "ramp": torch.arange(LENGTH * WIDTH).reshape(LENGTH, WIDTH) / 50,
            "sine_weights": torch.randn(WIDTH, WIDTH),
        }
        for name, value in weights.items():
            self.register_parameter(name, torch.nn.Parameter(value))

    def forward(self, x, offset):
        x = x + self.a + self.positions + self.fresh_positions + self.ramp
        x = (x * self.b + x.flip(-1) * self.c) * self.i + (offset * self.d).sin().repeat(2)
        x = torch.where(x > 2, self.mask_token, x) @ self.identity / self.running_var
        scores = x @ x.transpose(1, 2) / 50 * self.f + self.relative_bias + self.e + self.g + self.h
        x = scores.masked_fill(self.j > offset, -9).softmax(-1) @ x
        return (x @ self.sine_weights).sin() * self.gain + self.gate_bias + self.log_std


@pytest.mark.parametrize("dynamo", [False, True])
def test_only_weights_are_parameters(dynamo):
    torch.manual_seed(0)
    network, file = Network().eval(), io.BytesIO()
    inputs = {"x": torch.randn(1, LENGTH, WIDTH), "offset": torch.tensor(0.9)}
    options = {"input_names": list(inputs), "output_names": ["y"], "dynamo": dynamo}
    program = torch.onnx.export(
        network, tuple(inputs.values()), None if dynamo else file, **options
    )
    model = weft.Model(
        program.model_proto.SerializeToString() if dynamo else file.getvalue(), "cpu"
    )

    weights = dict(network.named_parameters())
    assert set(model.parameters()) == set(weights)
    assert {"a", "e", "f", "g"} <= set(model.buffers())

    # With weight decay, a step changes all that it is given, even what has no gradient.
    tensors = {name: weft.Tensor(value.numpy(), device="cpu") for name, value in inputs.items()}
    ours = weft.optim.SGD(model.parameters(), lr=0.01, weight_decay=1)
    ours.step(weft.grad(lambda: model(tensors)["y"].sum(), model.parameters())())
    network(**inputs).sum().backward()
    torch.optim.SGD(weights.values(), lr=0.01, weight_decay=1).step()
    np.testing.assert_allclose(model(tensors)["y"], network(**inputs).detach(), atol=1e-4)
