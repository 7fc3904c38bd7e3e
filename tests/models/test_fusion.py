"""Whole models compile to few kernels."""

import json

import onnx
import pytest

import zoo


def with_static_inputs(model, feed):
    for value in model.graph.input:
        for axis, size in zip(
            value.type.tensor_type.shape.dim, feed[value.name].shape, strict=True
        ):
            axis.dim_value = size
    return model


@pytest.fixture
def kernels(weft, case_folder, tmp_path):
    """Gives a model's kernels for the input shapes of one of its data sets."""

    def explain(name, feed, *, static=False):
        shapes = [f"--shape={key}={'x'.join(map(str, x.shape))}" for key, x in feed.items()]
        model = case_folder(name) / "model.onnx"
        if static:
            onnx.save(with_static_inputs(onnx.load(model), feed), tmp_path / "static.onnx")
            model = tmp_path / "static.onnx"
        return json.loads(weft("explain", model, *shapes, "--device", "webgpu", "--json"))[
            "kernels"
        ]

    return explain


def count_attention(kernels):
    return sum(kernel["kind"] == "attention" for kernel in kernels)


@pytest.mark.parametrize("name", zoo.SMALL_CASES)
def test_each_attention_layer_is_one_kernel(kernels, name):
    assert count_attention(kernels(name, zoo.CASES[name].feeds[-1])) == zoo.SMALL_LAYERS


@pytest.mark.parametrize("name", [*zoo.SMALL_CASES, "minilm"])
def test_dynamic_axes_cost_no_kernels(kernels, name):
    for feed in zoo.CASES[name].feeds:
        assert len(kernels(name, feed)) <= len(kernels(name, feed, static=True))


@pytest.mark.parametrize(("name", "layers"), [("minilm", 6), ("distilgpt2", 6), ("vit_b16", 12)])
def test_attention_is_recognised_in_pretrained_models(kernels, name, layers):
    assert count_attention(kernels(name, zoo.CASES[name].feeds[0])) == layers


@pytest.mark.parametrize(
    ("name", "shape", "budget"), [("minilm", (1, 128), 65), ("resnet50", (1, 3, 224, 224), 80)]
)
def test_kernel_budget(kernels, name, shape, budget):
    feed = zoo.CASES[name].feeds[0]
    assert {value.shape for value in feed.values()} == {shape}
    assert 0 < len(kernels(name, feed)) <= budget
