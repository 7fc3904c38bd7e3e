"""What belongs to a compiled function's signature."""

import functools
import types

import numpy as np
import pytest

import weft
from weft import Tensor, nn

SCALE = 1.0


@pytest.fixture(autouse=True)
def _on_the_reference():
    weft.set_default_device("cpu")
    yield
    weft.set_default_device(None)


def scaled(x):
    return x * SCALE


def test_a_modules_mode_belongs_to_the_signature():
    dropout = nn.Dropout(1.0, generator=weft.Generator(0))
    model, captures = nn.Sequential(nn.BatchNorm(1, momentum=0.5), dropout), []

    @weft.compile
    def forward(x):
        captures.append(None)
        return model(x)

    for training in (True, True, False, False, True, False):
        model.train(training)
        assert forward(Tensor([[3.0], [5.0]])).any().item() != training
    assert model[0].running_mean.item() == 3.5
    assert len(captures) == 2

    model.train()
    model[1].p, model[0].momentum = 0, 0
    assert forward(Tensor([[30.0], [50.0]])).any().item()
    assert model[0].running_mean.item() == 3.5


def test_a_mode_that_the_function_sets_is_set_by_each_call():
    dropout = nn.Dropout(1.0)
    validate = weft.compile(lambda model, x: model.eval()(x))
    for _ in range(3):
        assert validate(dropout.train(), Tensor(2.0)).item() == 2
        assert not dropout.training


def test_numbers_from_outside_belong_to_the_signature(monkeypatch):
    class Settings:
        __slots__ = ("slot",)
        shared = 1

        @property
        def both(self):
            return self.slot * self.shared

    class Layer(nn.Module):
        def forward(self, x):
            return scaled(x) * self.gain

    cell, table, row, array = 1, {"inner": {"key": 1}}, [1], np.ones((), np.float32)
    settings, space, layer = Settings(), types.SimpleNamespace(value=1), Layer(gain=1)
    settings.slot, captures = 1, 0
    slope = weft.compile(weft.grad(functools.partial(lambda f, x: f(x) * cell, layer)))

    @weft.compile
    def product(x):
        nonlocal captures
        captures += 1
        return slope(x) * table["inner"]["key"] * row[0] * array * settings.both * space.value

    def set_cell():
        nonlocal cell
        cell = 2

    changes = [
        lambda: None,
        set_cell,
        lambda: monkeypatch.setitem(globals(), "SCALE", 2.0),
        lambda: table["inner"].update(key=2),
        lambda: row.insert(0, 2),
        lambda: array.fill(2),
        lambda: setattr(settings, "slot", 2),
        lambda: setattr(Settings, "shared", 2),
        lambda: setattr(space, "value", 2),
        lambda: setattr(layer, "gain", 2),
    ]
    for count, change in enumerate(changes):
        change()
        assert [product(Tensor(1.0)).item() for _ in range(2)] == [2**count] * 2
        assert captures == count + 1


def test_a_replaced_tensor_or_layer_is_followed_though_the_old_one_lives():
    holder = nn.Module(layer=weft.negative, offset=Tensor(1.0))
    old = holder.offset
    function = weft.compile(lambda: holder.layer(holder.offset))
    assert function().item() == -1
    holder.offset = old * 2
    assert function().item() == -2
    holder.layer = weft.square
    assert function().item() == 4


def test_a_counter_that_the_function_uses_goes_on_counting():
    turn = 0

    @weft.compile
    def function(x):
        nonlocal turn
        turn += 1
        return x * turn

    assert [function(Tensor(1)).item() for _ in range(3)] == [1, 2, 3]
    turn = 0
    assert [function(Tensor(1)).item() for _ in range(3)] == [1, 2, 3]


def test_a_number_that_the_function_does_not_read_costs_no_capture():
    class Trainer:
        def __init__(self):
            self.weight = Tensor([1.0])
            self.optimizer = weft.optim.SGD({"w": self.weight})
            self.step, self.captures, self.losses = 0, 0, []

        @weft.compile
        def train(self):
            self.captures += 1
            self.optimizer.step({"w": self.weight})

    trainer = Trainer()
    for trainer.step in range(4):
        trainer.optimizer.lr = 0.1 * trainer.step
        trainer.losses.append(trainer.train())
    assert trainer.captures == 1
