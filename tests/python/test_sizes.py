"""New sizes, offsets and trip counts give right results without compiling for each."""

import pickle

import numpy as np
import onnxruntime
import pytest

import weft

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


class Checked:
    """A model whose runs are compared with ONNX Runtime's, and whose imports are counted."""

    def __init__(self, path, **options):
        self.imports = 0
        self.oracle = onnxruntime.InferenceSession(path)
        self.model = weft.Model(path, on_progress=self.count, **options)

    def count(self, progress):
        self.imports += progress.stage == "reading the graph"

    def run(self, **inputs):
        """Returns how many graphs the run imported."""
        before = self.imports
        outputs = self.model.run(inputs).values()
        for y, expected in zip(outputs, self.oracle.run(None, inputs), strict=True):
            assert y.shape == expected.shape
            np.testing.assert_allclose(y, expected, rtol=1e-4, atol=1e-4)
        return self.imports - before


IMAGES = [(40, 33), (17, 64), (64, 20), (48, 48), (31, 59)]
LIKE = "sizes = Shape(like) y = Resize<{}>(x, , , sizes)"
SCALED = "scales = Constant<value = float[4] {{1, 1, 0.7, 1.5}}>() y = Resize<{}>(x, , scales)"


@pytest.mark.parametrize(
    "nodes",
    [
        LIKE.format('mode = "linear"'),
        LIKE.format('mode = "cubic", coordinate_transformation_mode = "align_corners"'),
        LIKE.format('mode = "cubic", exclude_outside = 1, antialias = 1'),
        LIKE.format('nearest_mode = "floor", coordinate_transformation_mode = "asymmetric"'),
        SCALED.format('mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel"'),
        SCALED.format('mode = "nearest"'),
        """own = Shape(x) wanted = Shape(like) a = Cast<to = 1>(wanted) b = Cast<to = 1>(own)
        scales = Div(a, b) y = Resize<mode = "linear">(x, , scales)""",
        """sizes = Shape<start = 2>(like)
        y = Resize<mode = "linear", axes = [2, 3], keep_aspect_ratio_policy = "not_larger">(
            x, , , sizes)""",
    ],
)
def test_one_graph_resizes_every_size(device, make_model, nodes):
    graph = f"g (float[1,2,h,w] x, float[1,2,p,q] like) => (float[1,2,?,?] y) {{ {nodes} }}"
    model = Checked(make_model(graph))
    pairs = zip(IMAGES, [(23, 57), (50, 19), (61, 37), (29, 53), (47, 43)], strict=True)
    imports = [model.run(x=floats(1, 2, *a), like=floats(1, 2, *b)) for a, b in pairs]
    assert imports == [1, 0, 0, 0, 0]


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_a_steep_antialiased_resize_takes_few_kernels(device, make_model, mode):
    model = Checked(
        make_model(f"""g (float[1,2,700,500] x) => (float[1,2,3,7] y)
        <int64[4] sizes = {{1,2,3,7}}> {{
            y = Resize<mode = "{mode}", antialias = 1>(x, , , sizes)
        }}""")
    )
    model.run(x=floats(1, 2, 700, 500))
    assert model.model.statistics().dispatches <= 12


@pytest.mark.parametrize("lengths", [(30, 17, 63), (1031, 1250, 2047)])
@pytest.mark.parametrize(
    ("attributes", "transform"),
    [("inverse = 0", np.fft.fft), ("inverse = 1", np.fft.ifft), ("onesided = 1", np.fft.rfft)],
)
def test_one_graph_transforms_every_length(device, make_model, lengths, attributes, transform):
    graph = f"g (float[2,n,1] x) => (float[2,?,2] y) {{ y = DFT<{attributes}>(x) }}"
    model = Checked(make_model(graph))
    for length in lengths:
        x = floats(2, length, 1)
        expected = transform(x[..., 0].astype(np.float64))
        y = model.model.run({"x": x})["y"]
        assert np.linalg.norm(y[..., 0] + 1j * y[..., 1] - expected) < 1e-5 * np.linalg.norm(
            expected
        )
        if length == lengths[0]:
            imports = model.imports
    assert model.imports == imports


def test_float_arithmetic_on_sizes_matches_integer_arithmetic(device, make_model):
    model = Checked(
        make_model("""g (float[1,1,1,n] x) => (float[?] y)
        <float third = {3}, int64[1] zero = {0}, int64[1] three = {3}, int64[1] last = {3}> {
            n = Shape<start = 3>(x) real = Cast<to = 1>(n) part = Div(real, third)
            low = Floor(part) by_floats = Cast<to = 7>(low) by_integers = Div(n, three)
            a = Slice(x, zero, by_floats, last) b = Slice(x, zero, by_integers, last)
            y = Add(a, b)
        }""")
    )
    assert [model.run(x=floats(1, 1, 1, n)) for n in (30, 17, 64, 47)] == [1, 0, 0, 0]


def test_a_range_of_floats_may_end_at_a_size(device, make_model):
    model = Checked(
        make_model("""g (float[n] x) => (float[n] y) <float half = {0.5}, float one = {1}> {
            shape = Shape(x) n = Squeeze(shape) end = Cast<to = 1>(n)
            centres = Range(half, end, one) y = Add(x, centres)
        }""")
    )
    assert [model.run(x=floats(n)) for n in (30, 17, 63)] == [1, 0, 0]


def test_offsets_that_are_inputs_become_symbols_once_they_change(device, make_model):
    model = Checked(
        make_model("""g (float[64,3] x, int64[1] start, int64[1] end) => (float[?,3] y) {
            part = Slice(x, start, end) y = Relu(part)
        }""")
    )
    spans = [(20, 30), (21, 31), (17, 64), (40, 41), (33, 50)]
    imports = [model.run(x=floats(64, 3), start=np.array([a]), end=np.array([b])) for a, b in spans]
    assert imports == [1, 1, 0, 0, 0]
    for a, b in [(0, 5), (30, 20), (-20, -3), (5, 1000), (-1000, 2**62)]:
        model.run(x=floats(64, 3), start=np.array([a]), end=np.array([b]))


@pytest.mark.parametrize(
    ("declared", "inputs", "values"),
    [
        ("int64", "x, , , p", [(20, 30), (21, 31), (64, 17), (40, 41)]),
        ("float", "x, , p", [(1.5, 0.7), (1.3, 0.8), (2, 1), (0.9, 0.55)]),
    ],
)
def test_sizes_and_scales_may_be_inputs(device, make_model, declared, inputs, values):
    model = Checked(
        make_model(f"""g (float[1,2,20,30] x, {declared}[4] p) => (float[1,2,?,?] y) {{
            y = Resize<mode = "linear">({inputs})
        }}""")
    )
    front, dtype = ([1, 2], np.int64) if declared == "int64" else ([1, 1], np.float32)
    imports = [model.run(x=floats(1, 2, 20, 30), p=np.array([*front, *v], dtype)) for v in values]
    assert imports == [1, 1, 0, 0]


@pytest.fixture
def unet(make_model):
    """It takes only multiples of eight."""
    return make_model("""unet (float[b,1,h,w] x) => (float[b,1,h,w] y) <float[4] up = {1,1,8,8}> {
        small = MaxPool<kernel_shape = [8, 8], strides = [8, 8]>(x)
        large = Resize(small, , up)
        y = Add(x, large)
    }""")


def test_a_graph_that_needs_multiples_serves_them_all(device, unet):
    model = Checked(unet)
    sizes = [(24, 40), (64, 32), (56, 48)]
    assert [model.run(x=floats(2, 1, *size)) for size in sizes] == [1, 0, 0]


def test_same_padding_serves_odd_and_even_sizes(device, make_model):
    model = Checked(
        make_model("""g (float[1,1,h,w] x) => (float[1,1,?,?] y)
        <float[1,1,3,3] k = {1, 2, 3, 4, 5, 6, 7, 8, 9}> {
            a = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, k)
            b = MaxPool<auto_pad = "SAME_UPPER", kernel_shape = [3, 3], strides = [2, 2]>(a)
            y = AveragePool<auto_pad = "SAME_LOWER", kernel_shape = [3, 3], strides = [2, 2]>(b)
        }""")
    )
    assert [model.run(x=floats(1, 1, *size)) for size in IMAGES] == [1, 0, 0, 0, 0]


def test_no_run_within_declared_ranges_compiles(device, unet):
    model = Checked(unet, size_ranges={"b": (1, 3), "h": (8, 80, 8), "x[3]": (16, 96, 8)})
    for _ in range(12):
        shape = RANDOM.integers(1, 4), 1, 8 * RANDOM.integers(1, 11), 8 * RANDOM.integers(2, 13)
        assert model.run(x=floats(*shape)) == 0
    assert model.run(x=floats(1, 1, 8, 400)) == 1


def test_a_range_may_be_a_sum(make_model):
    path = make_model("""g (float[past] a, float[new] b, float[total] mask) => (float[total] y) {
        both = Concat<axis = 0>(a, b) y = Mul(both, mask)
    }""")
    model = Checked(path, size_ranges={"past": (0, 20), "new": (1, 5), "total": "past + new"})
    for past in range(21):
        for new in range(1, 6):
            assert model.run(a=floats(past), b=floats(new), mask=floats(past + new)) == 0


def test_a_stream_compiles_ahead_when_it_is_made(device, make_model):
    path = make_model("""g (float[b,new,4] x, float[b,old,4] past)
        => (float[b,1,4] y, float[b,?,4] present) <int64[1] axes = {1}> {
        present = Concat<axis = 1>(past, x) y = ReduceSum(present, axes)
    }""")
    model = Checked(path, size_ranges={"b": (1, 3), "new": (1, 300), "old": (0, 600)})
    streams = [weft.Stream(model.model) for _ in range(2)]
    compiled = model.imports, model.model.statistics().programs
    for batch, stream in zip((1, 3), streams, strict=True):
        total = 0
        for new in (1, 1, 5, 260, 1, 290, 1):
            x = floats(batch, new, 4)
            total += x.sum(1, keepdims=True)
            np.testing.assert_allclose(stream.run({"x": x})["y"], total, atol=1e-3)
    assert (model.imports, model.model.statistics().programs) == compiled


def test_a_count_from_the_device_may_have_a_range(make_model):
    path = make_model("g (float[n] x) => (int64[1,?] y) { [find] y = NonZero(x) }")
    model = Checked(path, size_ranges={"n": (30, 40), "find": (0, 40)})
    for count in (0, 1, 7, 20, 33):
        assert model.run(x=np.float32(np.arange(33) < count)) == 0
    with pytest.warns(match="what follows node 'find'"):
        weft.Model(path, size_ranges={"n": (30, 40)})


def test_compiling_ahead_reports_progress_and_survives_pickling(affine):
    seen = []
    model = weft.Model(affine, size_ranges={"batch": (1, 100)}, on_progress=seen.append)
    shares = [p.done / p.total for p in seen if p.stage == "compiling for the size ranges"]
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1
    assert pickle.loads(pickle.dumps(model)).statistics().programs == model.statistics().programs


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"b": 1, "h": 8}, r"input 'x', float32\[b, 1, h, w\], needs a size range for 'w'"),
        ({"b": 1, "h": 8, "w": 8, "depth": 3}, "no dynamic axis 'depth'"),
        ({"b": 1, "h": 8, "w": 8, "x[1]": 3}, r"no dynamic axis 'x\[1\]'"),
        ({"b": (2, 1), "h": 8, "w": 8}, "the range of 'b' needs 0 <= min <= max"),
        ({"b": (1, 2, 0), "h": 8, "w": 8}, "a positive step"),
        ({"b": 1, "h": 8, "w": "h + z"}, "'w' is a sum of 'z', which has no range"),
        ({"b": 1, "h": 8, "w": (8, 32)}, r"for the input shapes \[1, 1, 8, \d+\]"),
        ({"b": 1.5}, "the range of 'b' must be a size"),
    ],
)
def test_bad_ranges_are_refused(unet, ranges, message):
    with pytest.raises((ValueError, TypeError), match=message):
        weft.Model(unet, size_ranges=ranges)


APPENDING = """g (float[n,4] x) => (float[4] last, float[n,4] ys, float[n,4] zs)
    <float[4] start = {0, 0, 0, 0}> {
    shape = Shape<end = 1>(x) n = Squeeze(shape) empty = SequenceEmpty()
    last, list, ys = Loop(n, , start, empty) <body = b (int64 i, bool go, float[4] h,
            seq(float[4]) before) => (bool again, float[4] next, seq(float[4]) after, float[4] y) {
        again = Identity(go) row = Gather(x, i) sum = Add(h, row) next = Tanh(sum)
        after = SequenceInsert(before, sum) y = Neg(next)
    }>
    zs = ConcatFromSequence<axis = 0, new_axis = 1>(list)
}"""


def test_a_long_loop_serves_every_trip_count(device, make_model):
    model = Checked(make_model(APPENDING), size_ranges={"n": (1, 200)})
    for trips in (1, 2, 32, 33, 34, 65, 97, 98, 200):
        assert model.run(x=floats(trips, 4)) == 0


@pytest.mark.parametrize("stride", [1, 3])
def test_a_loop_that_counts_reads_nothing_back(device, make_model, stride):
    path = make_model(f"""g (float[n,4] x) => (float[4] total, int64 end, float[?,4] ys)
        <float[4] start = {{0, 0, 0, 0}}, int64 zero = {{0}}, int64 step = {{{stride}}},
         bool yes = {{1}}> {{
        shape = Shape<end = 1>(x) n = Squeeze(shape)
        total, end, ys = Loop(, yes, start, zero) <body = b (int64 trip, bool go, float[4] sum,
                int64 i) => (bool again, float[4] more, int64 next, float[4] y) {{
            row = Gather(x, i) more = Add(sum, row) y = Neg(more)
            next = Add(i, step) within = Less(next, n) again = And(go, within)
        }}>
    }}""")
    model = Checked(path, size_ranges={"n": (1, 150)})
    for length in (1, 2, 17, 33, 49, 50, 100, 150):
        assert model.run(x=floats(length, 4)) == 0


@pytest.mark.parametrize(
    "change",
    [
        "after = SequenceInsert(before, row, zero)",
        "last = SequenceAt(before, back) sum = Add(last, row) after = SequenceInsert(before, sum)",
        "minus = Neg(row) some = SequenceInsert(before, row) after = SequenceInsert(some, minus)",
        "some = SequenceInsert(before, row) after = SequenceErase(some, zero)",
        """top = ReduceMax<keepdims = 0>(row) is_high = Greater(top, one)
        after = If(is_high) <
            then_branch = t () => (seq(float[4]) a) { a = SequenceInsert(before, row) },
            else_branch = e () => (seq(float[4]) b) { b = Identity(before) }>""",
        """after = Loop(two, , before) <body = inner (int64 j, bool c, seq(float[4]) s)
            => (bool d, seq(float[4]) t) { d = Identity(c) t = SequenceInsert(s, row) }>""",
    ],
)
def test_a_loop_changes_a_sequence(device, make_model, change):
    model = Checked(
        make_model(f"""g (float[n,4] x) => (float[?,4] y)
        <int64 zero = {{0}}, int64 two = {{2}}, int64 back = {{-1}}, float one = {{1}}> {{
            shape = Shape<end = 1>(x) n = Squeeze(shape)
            first = Gather(x, zero) start = SequenceConstruct(first)
            list = Loop(n, , start) <body = b (int64 i, bool go, seq(float[4]) before)
                    => (bool again, seq(float[4]) after) {{
                again = Identity(go) row = Gather(x, i) {change}
            }}>
            y = ConcatFromSequence<axis = 0, new_axis = 1>(list)
        }}""")
    )
    assert model.run(x=floats(110, 4)) < 40


def test_a_sequence_is_mapped(device, make_model):
    model = Checked(
        make_model("""g (float[n,3] x, float[3] bias) => (float[n,3] y, float[?] z)
        <int64[2] lengths = {1, 2}> {
            rows = SplitToSequence<keepdims = 0>(x)
            sums = SequenceMap(rows, rows, bias) <body = b (float[3] p, float[3] q, float[3] r)
                => (float[3] s) { product = Mul(p, q) s = Add(product, r) }>
            y = ConcatFromSequence<axis = 0, new_axis = 1>(sums)
            ragged = SplitToSequence(bias, lengths)
            negated = SequenceMap(ragged) <body = c (float[?] u) => (float[?] v) { v = Neg(u) }>
            z = ConcatFromSequence<axis = 0>(negated)
        }""")
    )
    for length in (1, 5, 70):
        model.run(x=floats(length, 3), bias=floats(3))


def test_slices_at_any_offset_are_right(device):
    data = floats(50, 6)
    x = weft.Tensor(data)
    for i in [*range(0, 40, 3), 42, 0]:
        np.testing.assert_array_equal((x[i : i + 8] * 2).numpy(), data[i : i + 8] * 2)
        np.testing.assert_array_equal(x[i + 7 : i : -2, i % 6].numpy(), data[i + 7 : i : -2, i % 6])
        np.testing.assert_array_equal(x[i].numpy(), data[i])
        y, expected = weft.Tensor(data), data.copy()
        y[i : i + 8] = expected[i : i + 8] = 1
        np.testing.assert_array_equal(y.numpy(), expected)
