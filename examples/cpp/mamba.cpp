// Trains a small Mamba language model on the bytes of a text, and then continues a prompt:
//
//     mamba ../../LICENSE "the Work"
//
// The model is from Gu and Dao, "Mamba: Linear-Time Sequence Modeling with Selective State Spaces".
#include <weft/weft.h>

#include <fstream>
#include <iostream>
#include <sstream>

namespace {

namespace nn = weft::nn;
using weft::Slice;
using weft::Tensor;

constexpr int64_t kSymbols = 256;
constexpr int64_t kLayers = 2;
constexpr int64_t kWidth = 32;
constexpr int64_t kChannels = 2 * kWidth;
constexpr int64_t kStates = 8;  // Of each channel.
constexpr int64_t kTaps = 4;

constexpr int kSteps = 150;
constexpr int64_t kBatch = 4;
constexpr int64_t kLength = 32;
constexpr int kGenerated = 200;
constexpr double kTemperature = 0.5;

/// All that a layer remembers, however long the text has been.
struct Memory {
  explicit Memory(int64_t batch)
      : window(weft::zeros({batch, kTaps - 1, kChannels})),
        hidden(weft::zeros({batch, kChannels, kStates})) {}

  Tensor window;  // The convolution's last inputs.
  Tensor hidden;
};

class Block : public nn::Module {
 public:
  explicit Block(const weft::Generator& generator)
      : norm_(add_module("norm", nn::RMSNorm(kWidth))),
        in_(add_module("in", nn::Linear(kWidth, 2 * kChannels, generator))),
        conv_(add_module(
            "conv", nn::Conv(kChannels, kChannels, {kTaps}, generator, {.groups = kChannels}))),
        select_(add_module("select", nn::Linear(kChannels, kChannels + 2 * kStates, generator))),
        log_decay_(
            add_parameter("log_decay", tile(log(weft::arange(kStates) + 1), {kChannels, 1}))),
        out_(add_module("out", nn::Linear(kChannels, kWidth, generator))) {}

  /// For [batch, time, width], carrying on from `memory`, which it updates.
  Tensor operator()(const Tensor& x, Memory& memory) const {
    const std::vector<Tensor> halves = split(in_(norm_(x)), 2, -1);
    const Tensor window = weft::concat({memory.window, halves[0]}, 1);
    memory.window.assign(at(window, {Slice{}, Slice{1 - kTaps}}));
    const Tensor u = silu(swap_axes(conv_(swap_axes(window, 1, 2)), 1, 2));
    return x + out_((selective_scan(u, memory.hidden) + u) * silu(halves[1]));
  }

 private:
  /// The input decides how far each channel's states move, what is written to them, and what is
  /// read.
  Tensor selective_scan(const Tensor& u, Tensor& hidden) const {
    const std::vector<Tensor> chosen = split_at(select_(u), {kChannels, kChannels + kStates}, -1);
    const Tensor delta = unsqueeze(softplus(chosen[0] - 2), -1);
    const Tensor written = delta * unsqueeze(u, -1) * unsqueeze(chosen[1], -2);
    const Tensor states = linear_scan(exp(-delta * exp(log_decay_)), written, 1, hidden);
    hidden.assign(at(states, {Slice{}, -1}));
    return sum(states * unsqueeze(chosen[2], -2), -1);
  }

  nn::RMSNorm norm_;
  nn::Linear in_;
  nn::Conv conv_;
  nn::Linear select_;
  Tensor log_decay_;
  nn::Linear out_;
};

class Mamba : public nn::Module {
 public:
  explicit Mamba(const weft::Generator& generator)
      : embedding_(add_module("embedding", nn::Embedding(kSymbols, kWidth, generator))),
        norm_(add_module("norm", nn::RMSNorm(kWidth))),
        head_(add_module("head", nn::Linear(kWidth, kSymbols, generator))) {
    for (int i = 0; i < kLayers; ++i)
      blocks_.push_back(add_module(std::to_string(i), Block(generator)));
  }

  static std::vector<Memory> blank_memories(int64_t batch) {
    std::vector<Memory> memories;
    for (int i = 0; i < kLayers; ++i) memories.emplace_back(batch);
    return memories;
  }

  /// From symbols [batch, time] to the logits of those that follow them.
  Tensor operator()(const Tensor& symbols, std::vector<Memory>& memories) const {
    Tensor x = embedding_(symbols);
    for (int i = 0; i < kLayers; ++i) x = blocks_[i](x, memories[i]);
    return head_(norm_(x));
  }

 private:
  nn::Embedding embedding_;
  nn::RMSNorm norm_;
  nn::Linear head_;
  std::vector<Block> blocks_;
};

Tensor symbols_of(const std::string& text) {
  return {{std::ssize(text)}, std::vector<uint8_t>(text.begin(), text.end())};
}

void train(const Mamba& model, const Tensor& text, weft::Generator& generator) {
  weft::optim::AdamW optimizer(model.parameters(), {.learning_rate = 0.01});
  const auto step = weft::compile([&] {
    const Tensor places =
        generator.integers({kBatch, 1}, 0, text.size() - kLength) + weft::arange(kLength);
    const auto [loss, gradients] = weft::value_and_grad(
        [&] {
          std::vector<Memory> memories = Mamba::blank_memories(kBatch);
          return nn::cross_entropy(model(at(text, {places}), memories), at(text, {places + 1}));
        },
        model.parameters());
    optimizer.step(weft::optim::clip_grad_norm(gradients, 1));
    return loss;
  });
  for (int i = 0; i <= kSteps; ++i) {
    const Tensor loss = step();
    if (i % 25 == 0) std::cout << "step " << i << ": loss " << loss << '\n';
  }
}

/// Each symbol costs the same: one replay of a plan that updates the memories in place.
void generate(const Mamba& model, const std::string& prompt, weft::Generator& generator) {
  std::vector<Memory> memories = Mamba::blank_memories(1);
  const auto next = weft::compile([&](const Tensor& symbol) {
    const Tensor logits = model(unsqueeze(symbol, 0), memories);
    return astype(generator.categorical(at(logits, {0}) / kTemperature), weft::DType::U8);
  });
  Tensor symbol;
  for (const char letter : prompt) symbol = next(symbols_of({letter}));
  std::cout << '\n' << prompt;
  for (int i = 0; i < kGenerated; ++i) {
    const int letter = symbol.item<int>();
    std::cout.put(letter >= ' ' && letter <= '~' ? static_cast<char>(letter) : ' ').flush();
    symbol = next(symbol);
  }
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  std::ostringstream text;
  if (argc == 3) text << std::ifstream(argv[1]).rdbuf();
  if (std::ssize(text.str()) <= kLength || *argv[2] == '\0') {
    std::cerr << "usage: mamba FILE PROMPT, where the file has more than " << kLength << " bytes\n";
    return 2;
  }
  try {
    weft::Generator generator(0);
    const Mamba model(generator);
    train(model, symbols_of(text.str()), generator);
    generate(model, argv[2], generator);
  } catch (const weft::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
