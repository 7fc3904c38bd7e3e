import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import weft
from weft import Tensor, nn

WORDS, LENGTH, WIDTH, HEADS = 23, 8, 16, 2


def make_transformer(layers, attend, gelu):
    """The same model for either library."""

    class Block(layers.Module):
        def __init__(self):
            super().__init__()
            self.first_norm, self.second_norm = layers.LayerNorm(WIDTH), layers.LayerNorm(WIDTH)
            self.attention = attend()
            self.up, self.down = layers.Linear(WIDTH, 4 * WIDTH), layers.Linear(4 * WIDTH, WIDTH)

        def forward(self, x):
            x = x + self.attention(self.first_norm(x), causal=True)
            return x + self.down(gelu(self.up(self.second_norm(x))))

    class Transformer(layers.Module):
        def __init__(self):
            super().__init__()
            self.words = layers.Embedding(WORDS, WIDTH)
            self.places = layers.Embedding(LENGTH, WIDTH)
            self.blocks = layers.Sequential(Block(), Block())
            self.norm = layers.LayerNorm(WIDTH)

        def forward(self, tokens):
            x = self.blocks(self.words(tokens) + self.places.weight)
            return self.norm(x) @ self.words.weight.T / WIDTH**0.5

    return Transformer()


class TorchAttention(torch.nn.MultiheadAttention):
    def __init__(self):
        super().__init__(WIDTH, HEADS, batch_first=True)

    def forward(self, x, causal):
        hidden = torch.ones(LENGTH, LENGTH, dtype=torch.bool).triu(1)
        return super().forward(x, x, x, attn_mask=hidden, need_weights=False)[0]


def test_ten_steps_of_a_transformer_match_pytorch(device):
    torch.manual_seed(0)
    theirs = make_transformer(torch.nn, TorchAttention, torch.nn.functional.gelu)
    ours = make_transformer(nn, lambda: nn.MultiHeadAttention(WIDTH, HEADS), weft.gelu)
    ours.load_state(theirs.state_dict())
    batches = (torch.randint(WORDS, (10, 4, 1)) + torch.arange(LENGTH + 1)) % WORDS

    expected = []
    their_optimizer = torch.optim.AdamW(theirs.parameters(), lr=1e-2, weight_decay=0.1)
    for batch in batches:
        loss = torch.nn.functional.cross_entropy(theirs(batch[:, :-1]).mT, batch[:, 1:])
        their_optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        their_optimizer.step()
        expected.append(loss.item())

    optimizer = weft.optim.AdamW(ours, lr=1e-2, weight_decay=0.1)

    @weft.compile
    def step(batch):
        loss, gradients = weft.value_and_grad(
            lambda: nn.cross_entropy(ours(batch[:, :-1]), batch[:, 1:]), ours
        )()
        optimizer.step(weft.optim.clip_grad_norm(gradients, 0.5))
        return loss

    assert_allclose([step(Tensor(batch)).item() for batch in batches], expected, rtol=0, atol=1e-4)
    assert expected[-1] < expected[0] - 0.5


@pytest.mark.parametrize(
    ("ours", "theirs", "shape"),
    [
        ("Linear(4, 3, bias=False)", "", (2, 4)),
        ("Conv1d(4, 2, 3, stride=2, padding=1, groups=2)", "", (2, 4, 7)),
        ("Conv2d(2, 3, (1, 2), dilation=2, bias=False)", "", (1, 2, 3, 5)),
        ("Conv3d(1, 2, 2, padding=(0, 1, 0))", "", (1, 1, 2, 3, 3)),
        ("RMSNorm(4, eps=0.5)", "", (2, 4)),
        ("LayerNorm(4, eps=0.5, bias=False)", "", (2, 4)),
        ("BatchNorm(3, 0.5, 0.3)", "BatchNorm1d(3, 0.5, 0.3)", (4, 3, 2)),
    ],
)
def test_layers_match_pytorch(ours, theirs, shape):
    theirs, ours = eval(theirs or ours, vars(torch.nn)), eval(ours, vars(nn))
    ours.load_state(theirs.state_dict())
    x = torch.randn(shape)
    for training in (True, False):
        expected = theirs.train(training)(x).detach()
        assert_allclose(ours.train(training)(Tensor(x)), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"momentum": 0.9, "weight_decay": 0.1, "nesterov": True}),
        ("Adam", {"betas": (0.5, 0.7), "eps": 0.1, "weight_decay": 0.2}),
        ("AdamW", {}),
    ],
)
def test_optimizers_match_pytorch_under_a_schedule(name, options):
    theirs, ours = torch.tensor([1.0, -2]), Tensor([1.0, -2])
    their_optimizer = getattr(torch.optim, name)([theirs], **options)
    optimizer = getattr(weft.optim, name)({"x": ours}, **options)
    step = weft.compile(lambda: optimizer.step({"x": ours * ours}))
    for rate in (0.1, 0.3, 0.05):
        optimizer.lr = their_optimizer.param_groups[0]["lr"] = rate
        theirs.grad = theirs * theirs
        their_optimizer.step()
        step()
    assert_allclose(ours, theirs, rtol=1e-5)
    assert optimizer.step_count.item() == 3


@pytest.mark.parametrize(
    ("layer", "name", "value"),
    [
        ("BatchNorm(4, **given)", "momentum", 0),
        ("BatchNorm(4, **given)", "eps", 0.5),
        ("LayerNorm(4, **given)", "eps", 0.5),
        ("RMSNorm(4, **given)", "eps", 0.5),
        ("Conv1d(4, 2, 2, **given)", "stride", 2),
        ("Conv1d(4, 2, 2, **given)", "padding", 1),
        ("Conv1d(4, 2, 2, **given)", "dilation", 2),
    ],
)
def test_setting_a_layers_option_takes_effect(layer, name, value):
    changed, made = (eval(layer, {**vars(nn), "given": given}) for given in ({}, {name: value}))
    made.load_state(changed.state())
    setattr(changed, name, value)
    x = weft.random.normal((2, 4, 4))
    assert getattr(changed, name) == value
    assert_array_equal(changed(x), made(x))
    for path, tensor in made.state().items():
        assert_array_equal(changed.state()[path], tensor)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"momentum": 0.9, "weight_decay": 0.1, "nesterov": True}),
        ("AdamW", {"betas": (0.5, 0.7), "eps": 0.1, "weight_decay": 0.2}),
    ],
)
def test_setting_an_optimizers_option_takes_effect(name, options):
    theirs, ours = torch.tensor([1.0, -2]), Tensor([1.0, -2], device="cpu")
    their_optimizer = getattr(torch.optim, name)([theirs], lr=0.1)
    optimizer = getattr(weft.optim, name)({"x": ours}, lr=0.1)
    step = weft.compile(lambda: optimizer.step({"x": ours * ours}))
    for option, value in options.items():
        setattr(optimizer, option, value)
        their_optimizer.param_groups[0][option] = value
        theirs.grad = theirs * theirs
        their_optimizer.step()
        step()
    assert_allclose(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize("name", ["SGD", "Adam"])
def test_optimizers_keep_the_digits_of_float64(name):
    start, slope = np.float64([1, -2]), np.float64([0.3, 0.7])
    ours, theirs = Tensor(start, device="cpu"), torch.tensor(start)
    optimizer = getattr(weft.optim, name)({"w": ours}, lr=1)
    optimizer.lr = 0.1
    optimizer.step({"w": Tensor(slope, device="cpu")})
    theirs.grad = torch.tensor(slope)
    getattr(torch.optim, name)([theirs], lr=0.1).step()
    assert_allclose(ours, theirs, rtol=1e-13)


def test_an_option_that_cannot_be_set_is_an_error():
    norm = nn.BatchNorm(2)
    for module, name, value, error in [
        (norm, "momentum", 2, ValueError),
        (norm, "track_running_stats", False, AttributeError),
        (nn.Dropout(), "p", -1, ValueError),
        (nn.Conv1d(2, 2, 1), "groups", 2, AttributeError),
        (nn.MultiHeadAttention(2, 1), "heads", 2, AttributeError),
        (weft.optim.SGD(norm), "learning_rate", 0.1, AttributeError),
    ]:
        before = getattr(module, name, None)
        with pytest.raises(error):
            setattr(module, name, value)
        assert getattr(module, name, None) == before


def test_a_rate_or_a_state_that_was_read_keeps_its_value():
    optimizer, generator = weft.optim.SGD({"x": Tensor(0.0)}, lr=1), weft.Generator(1)
    base, saved = optimizer.lr, generator.state
    for _ in range(3):
        optimizer.lr = base * 0.5
    optimizer.lr *= 0.5
    assert (base.item(), optimizer.lr.item()) == (1, 0.25)
    drawn = generator.uniform(2).tolist()
    generator.state.assign(saved)
    assert generator.uniform(2).tolist() == drawn


def test_a_module_finds_its_members_as_they_are_now():
    class Network(nn.Module):
        def __init__(self):
            self.scale, self.seen = nn.Parameter([1.0]), nn.Buffer(0)
            self.mask = weft.ones(2)
            self.heads = {"a": [nn.Linear(1, 1, bias=False), nn.Dropout()]}
            self.heads["a"][0].owner = self
            self.tied = self.scale

    network = Network()
    network.heads["b"] = nn.Sequential(weft.relu, nn.RMSNorm(1))
    assert list(network.parameters()) == ["heads.a.0.weight", "heads.b.1.weight", "scale"]
    assert set(network.state()) == {*network.parameters(), "seen", "tied"}
    assert network.eval().heads["a"][1](network.mask).tolist() == [1, 1]

    network.scale *= 2
    assert network.parameters()["scale"].item() == 2
    with pytest.raises(TypeError, match=r"scale\.assign"):
        network.scale = network.scale * 2
    with pytest.raises(AttributeError, match=r"weight\.assign"):
        network.heads["a"][0].weight = nn.Parameter([[1.0]])
    with pytest.raises(ValueError, match="no array for"):
        network.load_state({"scale": [3.0]})
    with pytest.raises(NotImplementedError, match="Network does not define forward"):
        network(1)


def test_training_resumes_from_a_checkpoint(tmp_path):
    def start(seed):
        weft.random.seed(seed)
        model = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.3), nn.Linear(8, 1))
        optimizer = weft.optim.Adam(model, lr=0.1)

        @weft.compile
        def step():
            x = weft.random.normal((16, 3))
            loss, gradients = weft.value_and_grad(lambda: nn.mse_loss(model(x), x[:, :1]), model)()
            optimizer.step(gradients)
            return loss

        random = weft.random.default_generator()
        return step, nn.Module(model=model, optimizer=optimizer, random=random)

    step, checkpoint = start(1)
    first = [step().item() for _ in range(3)]
    checkpoint.save(tmp_path / "checkpoint")
    expected = [step().item() for _ in range(3)]

    step, checkpoint = start(2)
    checkpoint.load(tmp_path / "checkpoint")
    assert [step().item() for _ in range(3)] == expected != first


def test_a_seed_repeats_each_kind_of_draw():
    def draw(source):
        return [
            source.uniform(1000, 2, 3),
            source.normal([1000], mean=5, std=0.1),
            source.integers(1000, -2, 1),
            source.bernoulli((10, 100), p=0.9),
            source.categorical(weft.log(weft.ones((1000, 1)) * [1, 3])),
            source.permutation(5),
        ]

    weft.random.seed(7)
    drawn = draw(weft.random)
    assert_allclose([np.mean(x.numpy()) for x in drawn], [2.5, 5, -1, 0.9, 0.75, 2], atol=0.1)
    for first, again in zip(drawn, draw(weft.Generator(7)), strict=True):
        assert_array_equal(first, again)
