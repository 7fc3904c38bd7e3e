"""Models whose shapes or control flow depend on their data give ONNX Runtime's CPU results."""

import io

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import numpy_helper

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(end, *shape):
    return RANDOM.integers(0, end, shape)


def parse(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21, "own": 1]>' + text)


def detections(batch, classes, count, most, threshold):
    """Boxes in clusters, and scores with ties."""
    centres = RANDOM.uniform(0, 600, (40, 2))[integers(40, batch, count)]
    corner = centres + RANDOM.normal(0, 12, centres.shape)
    boxes = np.concatenate([corner, corner + RANDOM.uniform(20, 60, centres.shape)], -1)
    scores = (RANDOM.random((batch, classes, count)) ** 8).round(3)
    return [boxes.astype("f"), scores.astype("f"), np.array([most]), np.float32([threshold])]


def suppression():
    return parse("""g (float[b,n,4] boxes, float[b,c,n] scores, int64[1] most, float[1] least)
        => (int64[k,3] y) <float[1] overlap = {0.45}> {
      y = NonMaxSuppression(boxes, scores, most, overlap, least)
    }"""), [
        detections(1, 80, 3000, 100, 0.5),
        detections(2, 3, 200, 5, -1),
        detections(2, 3, 200, 1000, -1),
        detections(2, 3, 200, 0, -1),
        detections(2, 3, 200, 5, 2),
    ]


def selections():
    return parse("""g (int64[n,3] x) => (a, rows, firsts, inverse,
        counts, all, kept) <int64 zero = {0}> {
      a = NonZero(x)
      rows, firsts, inverse, counts = Unique<axis = 0, sorted = 0>(x)
      all = Unique(x)
      column = Gather<axis = 1>(x, zero)
      mask = Greater(column, zero)
      kept = Compress<axis = 0>(x, mask)
    }"""), [[integers(3, 40, 3)], [integers(1, 40, 3)], [integers(4, 1, 3)]]


def computed_parameters():
    return parse("""g (float[n] x) => (top, part, padded, tiled,
        grid, filled, resized, steps)
        <float half = {0.5}, float nought = {0}, int64[1] two = {2}> {
      positive = Greater(x, nought)
      marks = Cast<to = 7>(positive)
      k = ReduceSum(marks)
      top, where = TopK(x, k)
      back = Neg(k)
      end = Shape(x)
      part = Slice(x, back, end)
      first = ArgMax(x)
      pads = Concat<axis = 0>(first, k)
      padded = Pad(x, pads)
      tiled = Tile(top, two)
      fresh = ReduceSumSquare(marks)
      shape = Concat<axis = 0>(two, fresh)
      grid = Reshape(tiled, shape)
      ones = ConstantOfShape<value = float[1] {1}>(shape)
      wide = Expand(top, shape)
      filled = Add(ones, wide)
      resized = Resize(x, , , k)
      peak = ReduceMax<keepdims = 0>(x)
      steps = Range(nought, peak, half)
    }"""), [[floats(9)], [floats(13)], [floats(30)]]


def branches_in_a_function():
    return parse("""g (float[n,2] x) => (y) {
      once = own.pick(x)
      flipped = Neg(once)
      y = own.pick(flipped)
    }
    <domain: "own", opset_import: ["": 21]>
    pick (x) => (y) {
      zero = Constant<value_float = 0.0>()
      sum = ReduceSum<keepdims = 0>(x)
      positive = Greater(sum, zero)
      y = If(positive) <
        then_branch = a () => (twice) { twice = Concat<axis = 0>(x, x) },
        else_branch = b () => (some) {
          below = Less(x, zero)
          at = NonZero(below)
          rows = Transpose(at)
          some = GatherND(x, rows)
        }>
    }"""), [[floats(5, 2) + 1], [floats(5, 2) - 1]]


def nested_loops():
    """A carried value grows, and the inner loop's length is the outer one's counter."""
    return parse("""g (float[2] x, int64 trips, float bound) => (grown, sums)
        <bool yes = {1}> {
      grown, sums = Loop(trips, yes, x) <body = outer (int64 i, bool go, all)
          => (bool again, more, float[2] sum) {
        sum = Loop(i, , x) <body = inner (int64 j, bool on, float[2] total)
            => (bool still, float[2] next) {
          still = Identity(on)
          next = Add(total, x)
        }>
        more = Concat<axis = 0>(all, sum)
        size = ReduceL1<keepdims = 0>(sum)
        again = Less(size, bound)
      }>
    }"""), [
        [np.float32([1, -2]), np.array(trips), np.array(bound, "f")]
        for trips, bound in [(5, 1e9), (2**63 - 1, 60), (1, 0), (0, 0)]
    ]


def breaking_loops():
    """With no condition as an input, the body's still ends the loop."""
    body = """<body = step (int64 i, bool go, float[2] sum)
          => (bool again, float[2] next, float[2] seen) {
        next = Add(sum, x)
        seen = Identity(sum)
        size = ReduceL1<keepdims = 0>(next)
        again = Less(size, bound)
      }>"""
    return parse(f"""g (float[2] x, int64 trips, float bound) => (counted, all, open, rest) {{
      counted, all = Loop(trips, , x) {body}
      open, rest = Loop("", "", x) {body}
    }}"""), [
        [np.float32([1, -2]), np.array(trips), np.array(bound, "f")]
        for trips, bound in [(20, 10), (2, 10), (2**63 - 1, 20)]
    ]


def listed_counter():
    """The counter and the condition have the rank that the body declares."""
    return parse("""g (float[n,2,4] x) => (y, flags) <bool[1] yes = {1}> {
      trips = Shape<end = 1>(x)
      y, flags = Loop(trips, yes) <body = step (int64[1] i, bool[1] go)
          => (bool[1] again, float[1,2,4] weights, bool[1] flag) {
        again = Identity(go)
        flag = Not(go)
        row = Gather(x, i)
        weights = Softmax<axis = 1>(row)
      }>
    }"""), [[floats(n, 2, 4)] for n in (1, 5)]


def long_scan():
    return parse("""g (float[3] start, float[3,t] x) => (last, all) {
      last, all = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
          scan_input_directions = [1], scan_output_axes = [1],
          body = step (float[3] state, float[3] item) => (float[3] next, float[3] out) {
        sum = Add(state, item)
        next = Tanh(sum)
        out = Mul(next, item)
      }>
    }"""), [[floats(3), floats(3, length)] for length in (300, 7, 1)]


def recurrent():
    return parse("""g (float[t,2,3] x, int32[2] lengths, float[2,16,3] w, float[2,16,4] r,
        float[1,12,3] gw, float[1,12,4] gr, float[1,4,3] sw, float[1,4,4] sr)
        => (y, h, c, gy, sh) {
      y, h, c = LSTM(x, w, r, , lengths) <hidden_size = 4, direction = "bidirectional", clip = 0.8,
        activations = ["HardSigmoid", "Softsign", "Tanh", "Sigmoid", "ScaledTanh", "LeakyRelu"],
        activation_alpha = [0.3, 0.9, 0.1], activation_beta = [0.4, 1.2]>
      gy = GRU(x, gw, gr) <hidden_size = 4, linear_before_reset = 1, direction = "reverse",
        activations = ["Sigmoid", "Elu"], activation_alpha = [0.7], clip = 1.5>
      sy, sh = RNN(x, sw, sr) <hidden_size = 4, activations = ["Affine"], clip = 2.0,
        activation_alpha = [0.2], activation_beta = [0.1]>
    }"""), [
        [floats(t, 2, 3), np.int32([t, t - 2])]
        + [floats(d, 4 * gates, n) / 2 for d, gates in [(2, 4), (1, 3), (1, 1)] for n in (3, 4)]
        for t in (5, 11)
    ]


class Halving(torch.nn.Module):
    def forward(self, x):
        steps = 0
        while x.abs().max() > 1:
            x = x / 2 if x.sum() > 0 else x / -3
            steps += 1
        total = torch.zeros_like(x[0])
        for i in range(x.size(0)):
            total = total * 0.5 + x[i]
        return total[total > 0] * steps


def exported(module, example):
    file = io.BytesIO()
    torch.onnx.export(
        torch.jit.script(module),
        (torch.from_numpy(example),),
        file,
        input_names=["x"],
        dynamic_axes={"x": [0]},
        dynamo=False,
    )
    return onnx.load_from_string(file.getvalue())


class Collecting(torch.nn.Module):
    def forward(self, x):
        rows = x.unbind(0)
        results = []
        state = x[0]
        for i in range(len(rows)):
            state = torch.tanh(state + rows[i])
            results.append(state)
        return torch.stack(results, 1), torch.cat(results)


def collected():
    return exported(Collecting(), floats(3, 2)), [[floats(n, 2)] for n in (1, 3, 22)]


def sequences():
    return parse("""g (float[2,n] x) => (all, one, length) <int64 two = {2}, int64 back = {-2}> {
      parts = SplitToSequence<axis = 1>(x, two)
      longer = SequenceInsert(parts, x, back)
      shorter = SequenceErase(longer, two)
      maybe = Optional(shorter)
      surely = OptionalGetElement(maybe)
      all = ConcatFromSequence<axis = -1>(surely)
      pair = SequenceConstruct(all, x)
      one = SequenceAt(pair, back)
      length = SequenceLength(surely)
    }"""), [[floats(2, n)] for n in (4, 11)]


def scripted():
    return exported(Halving(), floats(3, 6)), [[floats(n, 6) * 40] for n in (3, 10, 13)]


class Structured(torch.nn.Module):
    def forward(self, x):
        def step(count, y):
            return count + 1, torch.cond(y.sum() > 0, lambda v: v / 2, lambda v: v / -3, (y,))

        return torch.while_loop(lambda _, y: y.abs().max() > 1, step, (torch.tensor(0), x))


class Breaking(torch.nn.Module):
    def forward(self, x):
        total = torch.zeros_like(x[0])
        for i in range(x.size(0)):
            if x[i, 0] < 0:
                continue
            total = total + x[i]
            if total[0] > 2:
                break
        return total


def scripted_break():
    return exported(Breaking(), floats(3, 2)), [[floats(n, 2)] for n in (1, 14)]


CASES = [
    suppression,
    selections,
    computed_parameters,
    branches_in_a_function,
    nested_loops,
    breaking_loops,
    listed_counter,
    long_scan,
    recurrent,
    scripted,
    scripted_break,
    collected,
    sequences,
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    root = tmp_path_factory.mktemp("cases")
    for case in CASES:
        model, feeds = case()
        folder = root / case.__name__
        folder.mkdir()
        onnx.save(model, folder / "model.onnx")
        (folder / "data.json").write_text('{"rtol": 1e-4, "atol": 1e-5}')
        session = onnxruntime.InferenceSession(folder / "model.onnx")
        for index, inputs in enumerate(feeds):
            names = [value.name for value in model.graph.input]
            outputs = session.run(None, dict(zip(names, inputs, strict=True)))
            data_set = folder / f"test_data_set_{index}"
            data_set.mkdir()
            for role, arrays in [("input", inputs), ("output", outputs)]:
                for i, array in enumerate(arrays):
                    onnx.save_tensor(numpy_helper.from_array(array), data_set / f"{role}_{i}.pb")
    return root


@pytest.mark.parametrize("device", ["gl", "vulkan"])
def test_matches_onnx_runtime(weft, cases, device):
    weft("check", cases, "--device", device)
