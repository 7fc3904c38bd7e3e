// Computes tensors, and saves each under a Python expression that test_cases.py expects it to
// equal.
#include <weft/weft.h>

#include <cmath>
#include <iostream>

namespace weft {
namespace {

constexpr std::nullopt_t kOpen = std::nullopt;

class Cases {
 public:
  explicit Cases(const Device& device) : generator_(1, device) {}

  const Device& device() const { return generator_.device(); }
  Generator& generator() { return generator_; }

  /// These make a variable for the expressions.
  Tensor input(const std::string& name, const Tensor& x) {
    return Tensor(inputs_[name] = x.to_array(), device());
  }
  template <typename T>
  Tensor given(const std::string& name, const Shape& shape, const std::vector<T>& values) {
    return input(name, Tensor(shape, values, device()));
  }
  Tensor random(const std::string& name, const Shape& shape) {
    return input(name, scattered(shape));
  }

  /// Gives `module` parameters that hide no mistake, as zeros and ones would, and keeps its state.
  template <typename Layer>
  Layer layer(const std::string& name, Layer module) {
    for (auto& [path, parameter] : module.parameters())
      parameter.assign(scattered(parameter.shape()));
    for (const auto& [path, tensor] : module.state()) input(name + '.' + path, tensor);
    return module;
  }

  void operator()(const std::string& expression, const Tensor& result) {
    results_[expression] = result;
  }
  void prints(const std::string& expression, const Tensor& x) {
    printed_[expression] = to_string(x);
  }

  void save() const {
    NamedArrays arrays;
    for (const auto& [expression, result] : results_) arrays[expression] = result.to_array();
    save_safetensors("inputs.safetensors", inputs_);
    save_safetensors("results.safetensors", arrays, printed_);
  }

 private:
  /// From -1 to 1. They are made on the host, which saves a shader for each shape.
  Tensor scattered(const Shape& shape) {
    return Tensor(host_.uniform(shape, -1, 1).to_array(), device());
  }

  Generator generator_;
  Generator host_{2, Device::open("cpu")};
  NamedArrays inputs_;
  NamedTensors results_;
  Metadata printed_;
};

void creation_and_views(Cases& c) {
  const Device& device = c.device();
  const Tensor x = c.random("x", {3, 4, 5});
  const Tensor i = c.given<int64_t>("i", {2, 2}, {2, 0, -1, 1});
  c("np.linspace(-1, 2, 7)", linspace(-1, 2, 7, DType::F32, device));
  c("np.array([True, False])", put(zeros({2}, DType::Bool, device), {0}, true, PutMode::Add));
  c("np.linspace(3, 5, 1)", linspace(3, 5, 1, DType::F32, device));
  c("np.linspace(-2, 3, 3, dtype='int32')", linspace(-2, 3, 3, DType::I32, device));
  c("np.eye(3, 4, 1)", eye(3, 4, 1, DType::F32, device));
  c("np.tri(4, 3, -1, bool)", tri(4, 3, -1, DType::Bool, device));
  c("np.full_like(i, 7) + np.ones_like(i) + np.zeros_like(i)",
    full_like(i, 7) + ones_like(i) + zeros_like(i));
  c("np.eye(3)[i]", one_hot(i, 3));
  c("np.tril(x, 1) + 2 * np.triu(x, -1)", tril(x, 1) + 2 * triu(x, -1));
  c("np.diagonal(x, 2, 1, 2)", diagonal(x, 2));
  c("np.diagonal(x, -1, 1, 2)", diagonal(x, -1));
  c("np.diagonal(x, 9, 1, 2)", diagonal(x, 9));
  c("np.moveaxis(x, 0, -1).reshape(4, 15)", flatten(move_axis(x, 0, -1), 1));
  c("np.roll(x, -7, 1)", roll(x, -7, 1));
  c("np.roll(x, 8)", roll(x, 8));
  c("np.tile(x, (2, 1))", tile(x, {2, 1}));
  c("np.tile(i, (2, 1, 3))", tile(i, {2, 1, 3}));
  c("np.repeat(x, 2, -1)", repeat(x, 2, -1));
  c("np.repeat(i, 3)", repeat(i, 3));
  c("np.concatenate(np.split(x, [1, -1], 2)[::-1], 2)", [&] {
    const std::vector<Tensor> pieces = split_at(x, {1, -1}, 2);
    return concat({pieces.rbegin(), pieces.rend()}, 2);
  }());
  c("np.pad(x[0], [(1, 0), (7, 2)], 'edge')", pad(at(x, {0}), {{1, 0}, {7, 2}}, PadMode::Edge));
  c("np.pad(x[0], [(1, 0), (7, 2)], 'reflect')",
    pad(at(x, {0}), {{1, 0}, {7, 2}}, PadMode::Reflect));
  c("np.pad(x[0], [(1, 0), (7, 2)], 'wrap')", pad(at(x, {0}), {{1, 0}, {7, 2}}, PadMode::Wrap));
}

void subscripts(Cases& c) {
  const Tensor a = c.random("a", {4, 3, 6, 2});
  const Tensor j = c.given<int32_t>("j", {3}, {1, -1, 0});
  const Tensor k = c.given<int64_t>("k", {2, 1}, {0, -2});
  const Tensor m = c.input("m", at(a, {0, Ellipsis{}, 0}) > 0);
  const Slice all;
  const std::vector<std::pair<std::string, std::vector<Index>>> list{
      {"()", {}},
      {"-1, 2, 0, 1", {-1, 2, 0, 1}},
      {"1:, None, ..., -1", {Slice{1}, NewAxis{}, Ellipsis{}, -1}},
      {"::-1, 1, 4:0:-3", {Slice{kOpen, kOpen, -1}, 1, Slice{4, 0, -3}}},
      {"::3, :, 1:99:2", {Slice{kOpen, kOpen, 3}, all, Slice{1, 99, 2}}},
      {"3:1", {Slice{3, 1}}},
      {":, k", {all, k}},
      {"1:3, j, k", {Slice{1, 3}, j, k}},
      {"k, ::2, j", {k, Slice{kOpen, kOpen, 2}, j}},
      {":, 1, j", {all, 1, j}},
      {"1, :, j", {1, all, j}},
      {":, j, None, k", {all, j, NewAxis{}, k}},
      {"::2, m", {Slice{kOpen, kOpen, 2}, m}},
      {"a > 0", {a > 0}},
      {"a[:, 0, 0, 0] > 2", {at(a, {all, 0, 0, 0}) > 2}},
  };
  for (const auto& [text, indices] : list) {
    const std::string part = "a[" + text + "]";
    c(part, at(a, indices));
    c("put(a, s_[" + text + "], 2 - " + part + ")", put(a, indices, 2 - at(a, indices)));
  }
  c("put(a, a < 0, 0)", put(a, {a < 0}, 0));
  c("put(a[0], m, a[1, 0, :1])", put(at(a, {0}), {m}, at(a, {1, 0, Slice{0, 1}})));
  c("put(a, s_[:, :, j], a[0, 0, 0], np.add)",
    put(a, {all, all, j}, at(a, {0, 0, 0}), PutMode::Add));
  c("put(a, s_[..., j], 3, np.multiply)", put(a, {Ellipsis{}, j}, 3, PutMode::Multiply));
  c("put(a, s_[1::2], 0, np.maximum)", put(a, {Slice{1, kOpen, 2}}, 0, PutMode::Max));
  c("put(j, 1, 2.5)", put(j, {1}, 2.5));
}

void functions(Cases& c) {
  const Tensor e = c.given<float>(
      "e", {12}, {0, 1e-6F, -1e-3F, 0.4F, -0.9F, 1, -1, 2.5F, -30, 80, INFINITY, NAN});
  const Tensor z = c.given<float>("z", {6}, {0, 1e-3F, -0.3F, 0.7F, -0.9F, 0.02F});
  struct Function {
    std::string name;
    Tensor (*function)(const Tensor&);
  };
  const std::vector<Function> table{
      {"torch.square", square},
      {"torch.expm1", expm1},
      {"torch.log1p", log1p},
      {"torch.tan", tan},
      {"torch.asin", asin},
      {"torch.acos", acos},
      {"torch.atan", atan},
      {"torch.sinh", sinh},
      {"torch.cosh", cosh},
      {"torch.asinh", asinh},
      {"torch.atanh", atanh},
      {"nn.functional.silu", silu},
      {"nn.functional.softplus", softplus},
  };
  for (const auto& [name, function] : table) {
    c(name + "(torch.tensor(e))", function(e));
    c("slope(" + name + ", z)", grad([function](const Tensor& v) { return sum(function(v)); })(z));
  }
  c("np.stack([np.sign(e), 1 / np.sqrt(e), np.log2(e), np.log10(e), np.arccosh(e)])",
    stack({sign(e), rsqrt(e), log2(e), log10(e), acosh(e)}));
  c("np.isfinite(e)", is_finite(e));
  c("F.leaky_relu(e, 0.2)", leaky_relu(e, 0.2));
  c("F.gelu(z, approximate='tanh')", gelu_tanh(z));
  const Tensor p = c.given<float>("p", {8}, {0, -0.0F, 1, -1, 0.3F, -7, INFINITY, -INFINITY});
  c("np.arctan2(p[:, None], p)", atan2(unsqueeze(p, 1), p));
}

void reductions_and_products(Cases& c) {
  const Tensor r = c.random("r", {2, 4, 3, 5});
  const Tensor q = c.random("q", {5, 5});
  const Tensor w = c.random("w", {4, 3, 2, 3});
  c("r.var((0, 2), ddof=1)", var(r, {0, 2}, false, 1));
  c("r.std(-1, keepdims=True)", stddev(r, -1, true));
  c("T.logsumexp(200 * r, (1, 3))", logsumexp(200 * r, {1, 3}));
  c("np.maximum.accumulate(r, 1) + 2 * np.minimum.accumulate(r, 3)",
    cummax(r, 1) + 2 * cummin(r, -1));
  c("np.einsum('...ij,jk,kk->k...i', r, q, q)", einsum("...ij,jk,kk->k...i", {r, q, q}));
  c("np.einsum('ji', q)", einsum("ji", {q}));
  c("F.conv_transpose2d(r, w)", conv_transpose(r, w));
  c("F.conv_transpose2d(r, w, None, (2, 3), (1, 0), (1, 2), 2, (2, 1))",
    conv_transpose(r, w, {{2, 3}, {1, 0}, {2, 1}, 2}, {1, 2}));
  c("F.rms_norm(r, (3, 5), eps=0.1)", rms_norm(r, {2, 3}, 0.1));
  c("F.group_norm(r, 2)", group_norm(r, 2));
  c("F.batch_norm(r, q[0, :4], q[1, :4] + 2)",
    batch_norm(r, at(q, {0, Slice{0, 4}}), at(q, {1, Slice{0, 4}}) + 2));
}

void layers(Cases& c) {
  Generator& generator = c.generator();
  const Tensor h = c.random("h", {2, 4, 6});
  const Tensor g = c.random("g", {2, 3, 6});
  const Tensor ids = c.given<int64_t>("ids", {2, 2}, {3, 0, 3, 1});
  c("load('linear', nn.Linear(6, 3))(h)", c.layer("linear", nn::Linear(6, 3, generator))(h));
  c("load('plain', nn.Linear(6, 3, False))(h)",
    c.layer("plain", nn::Linear(6, 3, generator, {.bias = false}))(h));
  c("load('conv', nn.Conv1d(4, 6, 3, 2, 1, groups=2))(h)",
    c.layer("conv", nn::Conv(4, 6, {3}, generator, {{2}, {1}, {}, 2}))(h));
  c("load('table', nn.Embedding(4, 5))(ids)",
    c.layer("table", nn::Embedding(4, 5, generator))(ids));
  c("load('norm', nn.LayerNorm(6))(h)", c.layer("norm", nn::LayerNorm(6, {}, c.device()))(h));
  c("load('rms', nn.RMSNorm(6, 1e-5))(h)", c.layer("rms", nn::RMSNorm(6, {}, c.device()))(h));

  nn::BatchNorm batch = c.layer("batch", nn::BatchNorm(4, {}, c.device()));
  c("load('batch', nn.BatchNorm1d(4))(h)", batch(h));
  batch(h * h);
  batch.eval();
  c("load('batch', nn.BatchNorm1d(4), h, h * h)(h)", batch(h));

  const auto heads = c.layer("heads", nn::MultiHeadAttention(6, 2, generator));
  const std::string theirs = "load('heads', nn.MultiheadAttention(6, 2, batch_first=True))";
  c(theirs + "(h, h, h, attn_mask=~np.tri(4, dtype=bool))[0]", heads(h, {.causal = true}));
  c(theirs + "(h, g, -g)[0]", heads(h, g, -g));
}

void losses(Cases& c) {
  const Tensor y = c.input("y", 20 * c.random("y", {4, 5}));
  const Tensor t = c.input("t", softmax(c.random("t", {4, 5})));
  const Tensor labels = c.given<int64_t>("labels", {4}, {4, -100, 0, 2});
  c("F.cross_entropy(y, labels)", nn::cross_entropy(y, labels));
  c("F.cross_entropy(y, labels, label_smoothing=0.1, reduction='none')",
    nn::cross_entropy(y, labels, {.label_smoothing = 0.1, .reduction = nn::Reduction::None}));
  c("F.cross_entropy(y, labels % 5, ignore_index=0, reduction='sum')",
    nn::cross_entropy(y, remainder(labels, 5),
                      {.ignore_index = 0, .reduction = nn::Reduction::Sum}));
  c("F.cross_entropy(y, t, label_smoothing=0.2)",
    nn::cross_entropy(y, t, {.label_smoothing = 0.2}));
  c("F.binary_cross_entropy_with_logits(9 * y, t)", nn::binary_cross_entropy_with_logits(9 * y, t));
  c("F.mse_loss(y, t)", nn::mse_loss(y, t));
  c("F.l1_loss(y, t, reduction='sum')", nn::l1_loss(y, t, nn::Reduction::Sum));
  c("slope(lambda v: nn.functional.cross_entropy(v, torch.tensor(labels)), y)",
    grad([&](const Tensor& v) { return nn::cross_entropy(v, labels); })(y));
}

template <typename Optimizer, typename Options>
Tensor descend(const Tensor& start, const Options& options, double max_norm = 0) {
  const Tensor parameter(start.to_array(), start.device());
  Optimizer optimizer({{"p", parameter}}, options);
  for (int step = 0; step < 4; ++step) {
    const NamedTensors gradients{{"p", sin(3 * parameter) + 0.5}};
    optimizer.step(max_norm > 0 ? optim::clip_grad_norm(gradients, max_norm) : gradients);
    optimizer.learning_rate() *= 0.5;
  }
  return parameter;
}

void optimizers(Cases& c) {
  using optim::AdamOptions;
  using optim::SGDOptions;
  const Tensor v = c.random("v", {8});
  c("descend(optim.SGD, v, 2.0, lr=0.3)", descend<optim::SGD>(v, SGDOptions{0.3}, 2));
  c("descend(optim.SGD, v, lr=0.1, momentum=0.9, weight_decay=0.1)",
    descend<optim::SGD>(v, SGDOptions{0.1, 0.9, 0.1}));
  c("descend(optim.SGD, v, lr=0.1, momentum=0.9, nesterov=True)",
    descend<optim::SGD>(v, SGDOptions{0.1, 0.9, 0, true}));
  c("descend(optim.Adam, v, lr=0.1)", descend<optim::Adam>(v, AdamOptions{0.1}));
  c("descend(optim.Adam, v, lr=0.1, betas=(0.0, 0.9), eps=0.1, weight_decay=0.2)",
    descend<optim::Adam>(v, AdamOptions{0.1, 0, 0.9, 0.1, 0.2}));
  c("descend(optim.AdamW, v, lr=0.1)", descend<optim::AdamW>(v, AdamOptions{0.1}));
}

void printing(Cases& c) {
  const auto check = [&](const std::string& name, const Tensor& x) {
    c.prints(name, c.input(name, x));
  };
  const Device& device = c.device();
  const Tensor counting = arange(2400, DType::I32, device) - 50;
  check("long", counting);
  check("tall", reshape(counting, {2, 40, 30}));
  check("wrapped", reshape(at(counting, {Slice{0, 80}}), {2, 40}));
  check("flags", eye(2, 2, 0, DType::Bool, device));
  check("whole", full({}, 3, DType::F32, device));
  check("none", zeros({0, 2}, DType::F32, device));
  check("noise", c.random("noise", {2, 9}));
  check("plainly", Tensor({2, 3}, std::vector{1.F, -2.5F, 0.1F, 100.F, NAN, -INFINITY}, device));
  check("spread", Tensor({3}, std::vector{1e-5F, -2.25F, 3e9F}, device));
  check("halves", astype(Tensor({3}, std::vector{0.1F, 0.5F, 33.3F}, device), DType::F16));
}

void compute(const std::string& device) {
  Cases cases(Device::open(device));
  for (const auto list : {creation_and_views, subscripts, functions, reductions_and_products,
                          layers, losses, optimizers, printing}) {
    list(cases);
  }
  cases.save();
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "compute") {
    weft::compute(words[1]);
  } else if (words.size() == 3 && words[0] == "copy") {
    weft::save_safetensors(words[2], weft::load_arrays(words[1]), weft::load_metadata(words[1]));
  } else {
    std::cerr << "usage: cases compute DEVICE | copy FROM TO\n";
    return 2;
  }
}
