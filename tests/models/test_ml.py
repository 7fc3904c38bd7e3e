"""The numeric ops of the ai.onnx.ml domain give ONNX Runtime's results."""

import numpy as np
import pytest
from onnx import numpy_helper

from graphs import Graph

TRANSFORMS = "NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"
BOTH = {"outputs": (0, 1)}


def numbers(g, count):
    return g.floats(count).tolist()


def features(g):
    x = np.float32([[1, -3, 2], [0, 0, 0], [-1, -2, -4]])
    whole, gaps = x.astype(np.int64), np.float32([[np.nan, 0, 1.5], [2, np.nan, 7]])
    g.add("Scaler", x, offset=numbers(g, 3), scale=numbers(g, 3))
    g.add("Scaler", whole, offset=[0.5], scale=[3.0])
    for norm in "MAX", "L1", "L2":
        g.add("Normalizer", x, norm=norm)
    g.add("Normalizer", whole[0])
    g.add("Binarizer", x, threshold=1.0)
    g.add("Imputer", gaps, imputed_value_floats=numbers(g, 3), replaced_value_float=np.nan)
    g.add("Imputer", gaps, imputed_value_floats=[4.0])
    g.add("Imputer", whole, imputed_value_int64s=[2**40, 5, 6], replaced_value_int64=-1)
    g.add("ArrayFeatureExtractor", x, np.int64([2, 0]))
    g.add("ArrayFeatureExtractor", whole[0], np.int64([[1], [1], [0], [2]]))
    g.add("FeatureVectorizer", x, g.floats(3, 2, 2), inputdimensions=[2, 5])
    g.add("OneHotEncoder", gaps, cats_int64s=[2, 0, 1])
    g.add("OneHotEncoder", whole[1], cats_int64s=[2**32, 0], zeros=0)
    g.add("LabelEncoder", whole, keys_int64s=[2, -3, 0], values_floats=numbers(g, 3))
    g.add("LabelEncoder", gaps, keys_floats=[np.nan, 7], values_int64s=[2**40, 3], default_int64=9)
    tensors = {"keys_tensor": [1, -4], "values_tensor": [8, 5], "default_tensor": [42]}
    g.add(
        "LabelEncoder",
        whole,
        **{name: numpy_helper.from_array(np.int64(values)) for name, values in tensors.items()},
    )


def linear_models(g):
    x = g.floats(6, 4)
    for transform in TRANSFORMS:
        for scores, labels in (3, [7, -2, 5]), (2, [0, 1]), (1, [3, 4]):
            model = {
                "coefficients": numbers(g, 4 * scores),
                "intercepts": numbers(g, scores),
                "post_transform": transform,
            }
            g.add("LinearClassifier", x, **model, classlabels_ints=labels, multi_class=1, **BOTH)
            g.add("LinearRegressor", x, **model, targets=scores)
    identity = {"coefficients": np.eye(3).ravel().tolist(), "targets": 3}
    g.add("LinearRegressor", np.float32([1, 0, -2]), **identity, post_transform="SOFTMAX_ZERO")
    g.add("LinearRegressor", np.float32([1e-4, 0.3, 0.9]), **identity, post_transform="PROBIT")


def add_svm_classifier(g, x, sizes, has_probabilities, **options):
    classes = len(sizes)
    pairs = classes * (classes - 1) // 2
    if has_probabilities:
        options |= {"prob_a": numbers(g, pairs), "prob_b": numbers(g, pairs)}
    g.add(
        "SVMClassifier",
        x,
        classlabels_ints=list(range(10, 10 + classes)),
        vectors_per_class=sizes,
        support_vectors=numbers(g, sum(sizes) * x.shape[1]),
        coefficients=numbers(g, sum(sizes) * (classes - 1)),
        rho=numbers(g, pairs),
        kernel_params=[0.3, 0.5, 3.0],
        **options,
        **BOTH,
    )


def svm_probabilities(g):
    add_svm_classifier(g, g.floats(9, 3), [2, 1, 3, 2], True, kernel_type="RBF")


def support_vector_machines(g):
    x = g.floats(9, 3)
    for kernel, transform in zip(("LINEAR", "POLY", "RBF", "SIGMOID"), TRANSFORMS, strict=True):
        options = {"kernel_type": kernel, "post_transform": transform}
        for sizes in [2, 3], [2, 1, 3, 2]:
            add_svm_classifier(g, x, sizes, False, **options)
            add_svm_classifier(g, x, sizes, True, **options)
        for one_class in 0, 1:
            g.add(
                "SVMRegressor",
                x,
                n_supports=5,
                support_vectors=numbers(g, 15),
                coefficients=numbers(g, 5),
                rho=[0.1],
                kernel_params=[0.3, 0.5, 2.0],
                one_class=one_class,
                **options,
            )
    linear = {"rho": [0.5], "kernel_params": [0.0] * 3}
    g.add("SVMRegressor", x, coefficients=numbers(g, 3), n_supports=0, **linear)
    g.add(
        "SVMClassifier", x, coefficients=numbers(g, 9), classlabels_ints=[1, 2, 3], **linear, **BOTH
    )
    for metric in "euclidean", "sqeuclidean":
        g.add("CDist", x, g.floats(4, 3), metric=metric, domain="com.microsoft")


@pytest.mark.parametrize(
    ("family", "device"),
    [
        *((f, d) for f in (features, svm_probabilities) for d in ("gl", "vulkan", "webgpu")),
        (linear_models, "webgpu"),
        (support_vector_machines, "cpu"),
    ],
)
def test_family(weft, tmp_path, family, device):
    graph = Graph(domain="ai.onnx.ml")
    family(graph)
    graph.check(weft, tmp_path, device)


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("ZipMap", {"classlabels_int64s": [0, 1]}, "'zipmap': False"),
        ("LinearClassifier", {"classlabels_strings": ["a", "b"]}, "replace the strings with"),
        ("OneHotEncoder", {"cats_int64s": [1, 2], "zeros": 0}, "OneHotEncoder_0.*not a value"),
        ("LinearRegressor", {"coefficients": [1.0] * 3}, r"coefficients must have shape \[2\]"),
    ],
)
def test_refusal_names_its_cause(weft, tmp_path, op, attributes, message):
    graph = Graph(domain="ai.onnx.ml")
    graph.add(op, np.float32([[1, 3]]), **attributes)
    with pytest.raises(AssertionError, match=message):
        weft("run", *graph.save(tmp_path), "--device", "cpu")
