// Trains a small convolutional network from scratch to read handwritten digits:
//
//     python ../digits/export.py digits.npz
//     train_digits digits.npz
#include <weft/weft.h>

#include <iostream>

namespace {

namespace nn = weft::nn;
using weft::Tensor;

constexpr int kSteps = 300;
constexpr int kBatch = 32;
constexpr float kLearningRate = 0.02F;

/// From [N, 1, 8, 8] to the logits of ten digits.
class Network : public nn::Module {
 public:
  explicit Network(const weft::Generator& generator)
      : first_(add_module("first", nn::Conv(1, 16, {3, 3}, generator, {.padding = {1, 1}}))),
        norm_(add_module("norm", nn::BatchNorm(16))),
        second_(add_module("second", nn::Conv(16, 16, {3, 3}, generator, {.padding = {1, 1}}))),
        dropout_(add_module("dropout", nn::Dropout(0.1, generator))),
        head_(add_module("head", nn::Linear(16 * 4 * 4, 10, generator))) {}

  Tensor operator()(const Tensor& pictures) const {
    const Tensor strokes = max_pool(relu(norm_(first_(pictures))), {2, 2});
    const Tensor shapes = relu(second_(strokes));
    return head_(dropout_(flatten(shapes, 1)));
  }

 private:
  nn::Conv first_;
  nn::BatchNorm norm_;
  nn::Conv second_;
  nn::Dropout dropout_;
  nn::Linear head_;
};

void train(const Network& network, const Tensor& pictures, const Tensor& labels,
           weft::Generator& generator) {
  weft::optim::AdamW optimizer(network.parameters());

  // One plan draws a batch, runs the network forwards and backwards, and updates it in place.
  const auto step = weft::compile([&] {
    const Tensor batch = generator.integers({kBatch}, 0, labels.size());
    const auto [loss, gradients] = weft::value_and_grad(
        [&] {
          return nn::cross_entropy(network(at(pictures, {batch})), at(labels, {batch}),
                                   {.label_smoothing = 0.1});
        },
        network.parameters());
    optimizer.learning_rate().assign(kLearningRate * (1 - optimizer.step_count() / kSteps));
    optimizer.step(gradients);
    return loss;
  });

  for (int i = 0; i < kSteps; ++i) {
    const Tensor loss = step();
    if (i % 50 == 0) std::cout << "step " << i << ": loss " << loss << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: train_digits DIGITS.npz\n";
    return 2;
  }
  try {
    const weft::NamedArrays data = weft::load_arrays(argv[1]);
    weft::Generator generator(0);
    Network network(generator);
    train(network, Tensor(data.at("train_pictures")), Tensor(data.at("train_labels")), generator);

    network.eval();
    const Tensor answers = argmax(network(Tensor(data.at("test_pictures"))), -1);
    const Tensor accuracy = mean(answers == Tensor(data.at("test_labels")));
    std::cout << "held-out accuracy " << accuracy << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
