/// Layers and losses. Parameters have PyTorch's names, layouts and initial distributions, so its
/// checkpoints load. A layer lives on the device of the generator that draws its parameters.
#pragma once

#include <weft/model.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace weft::nn {

/// A tree of named tensors: parameters, which are trained, and buffers, which are only saved.
/// Derive from it and add your layers, or use it as it is to gather what a checkpoint holds.
///
/// A Module is a handle: copies refer to the same tensors, children and mode.
class Module {
 public:
  Module();
  /// There is no move, which would leave a handle to nothing.
  Module(const Module&) = default;
  Module& operator=(const Module&) = default;

  /// These return their argument, to be kept in a member. A name must be new to this module.
  /// Tensors are realized, and a parameter must be of a float type.
  Tensor add_parameter(const std::string& name, const Tensor& parameter);
  Tensor add_buffer(const std::string& name, const Tensor& buffer);
  template <std::derived_from<Module> Child>
  Child add_module(const std::string& name, const Child& child) {
    add_child(name, child);
    return child;
  }

  /// The whole tree's parameters, by paths such as "encoder.0.weight". Shared ones appear once.
  NamedTensors parameters() const;
  /// Parameters and buffers, by every path that they have.
  NamedTensors state() const;

  /// Assigns `arrays` to the state. Shapes must match, and types convert as in `Tensor::assign`.
  /// If `strict`, so must the two sets of names. After a mismatch, nothing has changed.
  void load_state(const NamedArrays& arrays, bool strict = true);
  /// The same, from any file that `load_arrays` reads.
  void load(const std::string& path, bool strict = true);
  /// Writes the state as `save_safetensors` does.
  void save(const std::string& path) const;

  /// Sets the mode of the whole tree, which Dropout and BatchNorm heed. It starts as training.
  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const;

 private:
  struct Node;

  void add_child(const std::string& name, const Module& child);

  std::shared_ptr<Node> node_;
};

}  // namespace weft::nn

// This namespace is not public API, but the members that layers inherit from it are.
namespace weft::detail {

/// A module with the parameters "weight" and, if it is not left out, "bias".
class Layer : public nn::Module {
 public:
  const Tensor& weight() const { return weight_; }
  const std::optional<Tensor>& bias() const { return bias_; }

 protected:
  Layer() = default;
  void set_weight(const Tensor& weight) { weight_ = add_parameter("weight", weight); }
  void set_bias(const Tensor& bias) { bias_ = add_parameter("bias", bias); }

 private:
  Tensor weight_;
  std::optional<Tensor> bias_;
};

}  // namespace weft::detail

namespace weft::nn {

// Layers. All but MultiHeadAttention and Dropout have `weight()` and `bias()`, as above.

/// The parameters of Linear, Conv and MultiHeadAttention.
struct LayerOptions {
  bool bias = true;
  DType dtype = DType::F32;
};

/// From [..., inputs] to [..., outputs]. The weight is [outputs, inputs].
class Linear : public detail::Layer {
 public:
  Linear(int64_t inputs, int64_t outputs, Generator generator, const LayerOptions& options = {});
  Tensor operator()(const Tensor& x) const;
};

/// From [N, inputs, size...] to [N, outputs, size...], over as many axes as `taps` has.
class Conv : public detail::Layer {
 public:
  Conv(int64_t inputs, int64_t outputs, const Shape& taps, Generator generator,
       ConvOptions sliding = {}, const LayerOptions& options = {});
  Tensor operator()(const Tensor& x) const;
  /// A layer with the same parameters and other strides, padding or dilations. Groups must match.
  Conv with_sliding(ConvOptions sliding) const;

 private:
  ConvOptions sliding_;
};

/// The weight of an Embedding.
struct EmbeddingOptions {
  DType dtype = DType::F32;
};

/// From integers [...] to the rows [..., width] of the weight.
class Embedding : public detail::Layer {
 public:
  Embedding(int64_t count, int64_t width, Generator generator,
            const EmbeddingOptions& options = {});
  Tensor operator()(const Tensor& indices) const;
};

/// For LayerNorm, RMSNorm and BatchNorm.
struct NormOptions {
  double epsilon = 1e-5;  ///< Added to the variance.
  bool bias = true;       ///< RMSNorm never has one.
  double momentum = 0.1;  ///< BatchNorm's: the share of each batch in the running statistics.
  DType dtype = DType::F32;
};

/// Over the last axis.
class LayerNorm : public detail::Layer {
 public:
  explicit LayerNorm(int64_t width, const NormOptions& options = {},
                     const Device& device = Device::default_device());
  Tensor operator()(const Tensor& x) const;
  /// A layer with the same parameters and another epsilon.
  LayerNorm with_epsilon(double epsilon) const;

 private:
  double epsilon_;
};

/// Over the last axis.
class RMSNorm : public detail::Layer {
 public:
  explicit RMSNorm(int64_t width, const NormOptions& options = {},
                   const Device& device = Device::default_device());
  Tensor operator()(const Tensor& x) const;
  /// A layer with the same parameters and another epsilon.
  RMSNorm with_epsilon(double epsilon) const;

 private:
  double epsilon_;
};

/// Over each channel of [N, channels, size...]. In training it uses the batch's statistics, and
/// assigns the buffers "running_mean", "running_var" and "num_batches_tracked"; else it uses those.
class BatchNorm : public detail::Layer {
 public:
  explicit BatchNorm(int64_t channels, const NormOptions& options = {},
                     const Device& device = Device::default_device());
  Tensor operator()(const Tensor& x) const;
  /// Layers with the same parameters and buffers, and another option.
  BatchNorm with_epsilon(double epsilon) const;
  BatchNorm with_momentum(double momentum) const;

 private:
  NormOptions options_;
  Tensor running_mean_;
  Tensor running_var_;
  Tensor batches_;
};

/// Over [batch..., positions, width].
class MultiHeadAttention : public Module {
 public:
  MultiHeadAttention(int64_t width, int64_t heads, Generator generator,
                     const LayerOptions& options = {});

  /// A mask broadcasts to [batch..., heads, Q, K]; if bool, it is true where a query sees a key.
  Tensor operator()(const Tensor& queries, const Tensor& keys, const Tensor& values,
                    const AttentionOptions& options = {}) const;
  /// Self-attention, with one GEMM for all three projections.
  Tensor operator()(const Tensor& x, const AttentionOptions& options = {}) const;

 private:
  Tensor attend(const std::vector<Tensor>& projections, const AttentionOptions& options) const;

  int64_t heads_;
  Tensor in_weight_;
  std::optional<Tensor> in_bias_;
  Linear out_;
};

/// In training, zeroes each element with `probability`, and scales the rest to keep the mean.
/// It shares `generator`, whose state is not part of this module's state.
class Dropout : public Module {
 public:
  Dropout(double probability, Generator generator);
  Tensor operator()(const Tensor& x) const;

 private:
  double probability_;
  Generator generator_;
};

// Losses. They compute in at least float32, and return that. Shapes must match, not broadcast.

/// How the per-element losses are reduced to a scalar. `None` returns them unreduced.
enum class Reduction { Mean, Sum, None };

/// As the arguments of PyTorch's `cross_entropy`.
struct CrossEntropyOptions {
  /// Targets with this label give no loss, and do not count in the mean.
  int64_t ignore_index = -100;
  /// The share of each target that is spread evenly over all classes.
  double label_smoothing = 0;
  Reduction reduction = Reduction::Mean;
};

/// For logits [..., classes], whose last axis, unlike in PyTorch, is always the class. `targets`
/// are probabilities of that shape, or integer labels [...], of which one out of range is an error.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options = {});
/// Between `sigmoid(logits)` and the probabilities `targets`.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        Reduction reduction = Reduction::Mean);
/// The squared differences.
Tensor mse_loss(const Tensor& predictions, const Tensor& targets,
                Reduction reduction = Reduction::Mean);
/// The absolute differences.
Tensor l1_loss(const Tensor& predictions, const Tensor& targets,
               Reduction reduction = Reduction::Mean);

}  // namespace weft::nn
