#include <weft/nn.h>

#include <algorithm>
#include <cmath>

#include "tensor/expression.h"
#include "tensor/nn/support.h"

namespace weft::nn {
namespace {

void check_sizes(std::string_view layer, const Shape& sizes) {
  if (std::ranges::min(sizes) < 1) {
    fail(ErrorKind::InvalidArgument, "{}: the sizes must be positive, but are {}", layer,
         list_of(sizes));
  }
}

void check_last_axis(std::string_view layer, const Tensor& x, int64_t width, int least_rank = 1) {
  if (x.rank() < least_rank || x.shape().back() != width) {
    fail(ErrorKind::InvalidArgument, "{}: expected [..., {}{}], but got {}", layer,
         least_rank > 1 ? "positions, " : "", width, describe(x));
  }
}

/// PyTorch's default initialisation for the weight and bias of a layer with this fan-in.
Tensor initial_values(Generator& generator, const Shape& shape, int64_t fan_in, DType dtype) {
  const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
  return generator.uniform(shape, -bound, bound, dtype);
}

Tensor plus(const Tensor& x, const std::optional<Tensor>& bias) { return bias ? x + *bias : x; }

Tensor project(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  return plus(matmul(x, transpose(weight)), bias);
}

/// `list` in the shape that broadcasts along the channels of `x`.
Tensor by_channel(const Tensor& list, const Tensor& x) {
  Shape shape(x.rank() - 1, 1);
  shape[0] = list.size();
  return reshape(list, shape);
}

Tensor plus_by_channel(const Tensor& x, const std::optional<Tensor>& bias) {
  return bias ? x + by_channel(*bias, x) : x;
}

/// `x`, with a dependency on `state`, so that the plan for `x` also runs the assignments to
/// `state`. Training never reads that state, and pending assignments would keep every batch alive.
Tensor with_dependency(const Tensor& x, std::vector<Operand> state) {
  state.emplace_back(x);
  return detail::derive("BatchNorm", state, [](const ir::Values& in) { return in.back(); });
}

int64_t checked_heads(int64_t width, int64_t heads) {
  if (width < 1 || heads < 1 || width % heads != 0) {
    fail(ErrorKind::InvalidArgument,
         "MultiHeadAttention: a width of {} does not divide into {} heads", width, heads);
  }
  return heads;
}

}  // namespace

Linear::Linear(int64_t inputs, int64_t outputs, Generator generator, const LayerOptions& options) {
  check_sizes("Linear", {inputs, outputs});
  set_weight(initial_values(generator, {outputs, inputs}, inputs, options.dtype));
  if (options.bias) set_bias(initial_values(generator, {outputs}, inputs, options.dtype));
}

Tensor Linear::operator()(const Tensor& x) const {
  check_last_axis("Linear", x, weight().shape()[1]);
  return project(x, weight(), bias());
}

Conv::Conv(int64_t inputs, int64_t outputs, const Shape& taps, Generator generator,
           ConvOptions sliding, const LayerOptions& options)
    : sliding_(std::move(sliding)) {
  const int64_t groups = sliding_.groups;
  if (taps.empty()) fail(ErrorKind::InvalidArgument, "Conv: the taps need at least one axis");
  if (groups < 1 || inputs % groups != 0 || outputs % groups != 0) {
    fail(ErrorKind::InvalidArgument, "Conv: {} inputs and {} outputs do not divide into {} groups",
         inputs, outputs, groups);
  }
  Shape shape{outputs, inputs / groups};
  shape.insert(shape.end(), taps.begin(), taps.end());
  check_sizes("Conv", shape);
  const int64_t fan_in = decide_value(product(detail::checked_dims(shape))) / outputs;
  set_weight(initial_values(generator, shape, fan_in, options.dtype));
  if (options.bias) set_bias(initial_values(generator, {outputs}, fan_in, options.dtype));
}

Tensor Conv::operator()(const Tensor& x) const {
  return plus_by_channel(conv(x, weight(), sliding_), bias());
}

Conv Conv::with_sliding(ConvOptions sliding) const {
  if (sliding.groups != sliding_.groups) {
    fail(ErrorKind::InvalidArgument, "Conv: the weight is for {} groups, not {}", sliding_.groups,
         sliding.groups);
  }
  Conv layer = *this;
  layer.sliding_ = std::move(sliding);
  return layer;
}

Embedding::Embedding(int64_t count, int64_t width, Generator generator,
                     const EmbeddingOptions& options) {
  check_sizes("Embedding", {count, width});
  set_weight(generator.normal({count, width}, 0, 1, options.dtype));
}

Tensor Embedding::operator()(const Tensor& indices) const {
  return detail::with_op_name("Embedding", take(weight(), indices, 0));
}

LayerNorm::LayerNorm(int64_t width, const NormOptions& options, const Device& device)
    : epsilon_(options.epsilon) {
  check_sizes("LayerNorm", {width});
  check_not_negative("LayerNorm", "epsilon", epsilon_);
  set_weight(ones({width}, options.dtype, device));
  if (options.bias) set_bias(stored_zeros({width}, options.dtype, device));
}

Tensor LayerNorm::operator()(const Tensor& x) const {
  check_last_axis("LayerNorm", x, weight().size());
  return plus(layer_norm(x, -1, epsilon_) * weight(), bias());
}

LayerNorm LayerNorm::with_epsilon(double epsilon) const {
  check_not_negative("LayerNorm", "epsilon", epsilon);
  LayerNorm layer = *this;
  layer.epsilon_ = epsilon;
  return layer;
}

RMSNorm::RMSNorm(int64_t width, const NormOptions& options, const Device& device)
    : epsilon_(options.epsilon) {
  check_sizes("RMSNorm", {width});
  check_not_negative("RMSNorm", "epsilon", epsilon_);
  set_weight(ones({width}, options.dtype, device));
}

Tensor RMSNorm::operator()(const Tensor& x) const {
  check_last_axis("RMSNorm", x, weight().size());
  return rms_norm(x, -1, epsilon_) * weight();
}

RMSNorm RMSNorm::with_epsilon(double epsilon) const {
  check_not_negative("RMSNorm", "epsilon", epsilon);
  RMSNorm layer = *this;
  layer.epsilon_ = epsilon;
  return layer;
}

BatchNorm::BatchNorm(int64_t channels, const NormOptions& options, const Device& device)
    : options_(options) {
  check_sizes("BatchNorm", {channels});
  check_not_negative("BatchNorm", "epsilon", options.epsilon);
  check_fraction("BatchNorm", "momentum", options.momentum);
  set_weight(ones({channels}, options.dtype, device));
  if (options.bias) set_bias(stored_zeros({channels}, options.dtype, device));
  const DType wide = wide_type(options.dtype);
  running_mean_ = add_buffer("running_mean", stored_zeros({channels}, wide, device));
  running_var_ = add_buffer("running_var", ones({channels}, wide, device));
  batches_ = add_buffer("num_batches_tracked", stored_zeros({}, DType::I64, device));
}

Tensor BatchNorm::operator()(const Tensor& x) const {
  const int64_t channels = weight().size();
  if (x.rank() < 2 || x.shape()[1] != channels) {
    fail(ErrorKind::InvalidArgument, "BatchNorm: expected [batch, {}, size...], but got {}",
         channels, describe(x));
  }
  const auto scaled = [&](const Tensor& unit) {
    return plus_by_channel(unit * by_channel(weight(), x), bias());
  };
  if (!is_training()) return scaled(batch_norm(x, running_mean_, running_var_, options_.epsilon));
  if (x.size() < 2 * channels) {
    fail(ErrorKind::InvalidArgument,
         "BatchNorm: training needs more than one value for each channel, but got {}", describe(x));
  }
  std::vector<int> others = axis_range(0, x.rank());
  std::erase(others, 1);
  const auto blend = [&](Tensor running, const Tensor& batch) {
    if (options_.momentum == 0) return;  // Even a batch of NaNs must not change the statistics.
    running.assign(running * (1 - options_.momentum) + batch * options_.momentum);
  };
  blend(running_mean_, mean(widened(x), others));
  blend(running_var_, var(widened(x), others, false, 1));
  Tensor(batches_).assign(batches_ + 1);
  return with_dependency(scaled(layer_norm(x, others, options_.epsilon)),
                         {running_mean_, running_var_, batches_});
}

BatchNorm BatchNorm::with_epsilon(double epsilon) const {
  check_not_negative("BatchNorm", "epsilon", epsilon);
  BatchNorm layer = *this;
  layer.options_.epsilon = epsilon;
  return layer;
}

BatchNorm BatchNorm::with_momentum(double momentum) const {
  check_fraction("BatchNorm", "momentum", momentum);
  BatchNorm layer = *this;
  layer.options_.momentum = momentum;
  return layer;
}

MultiHeadAttention::MultiHeadAttention(int64_t width, int64_t heads, Generator generator,
                                       const LayerOptions& options)
    : heads_(checked_heads(width, heads)),
      out_(add_module("out_proj", Linear(width, width, generator, options))) {
  // Glorot (Xavier) uniform initialisation.
  const double bound = std::sqrt(6 / static_cast<double>(width + 3 * width));
  in_weight_ = add_parameter("in_proj_weight",
                             generator.uniform({3 * width, width}, -bound, bound, options.dtype));
  if (!options.bias) return;
  const auto zero_bias = [&](int64_t size) {
    return stored_zeros({size}, options.dtype, generator.device());
  };
  in_bias_ = add_parameter("in_proj_bias", zero_bias(3 * width));
  Tensor(*out_.bias()).assign(zero_bias(width)).realize();
}

Tensor MultiHeadAttention::operator()(const Tensor& queries, const Tensor& keys,
                                      const Tensor& values, const AttentionOptions& options) const {
  std::vector<Tensor> projections{queries, keys, values};
  for (size_t i = 0; i < projections.size(); ++i) {
    check_last_axis("MultiHeadAttention", projections[i], in_weight_.shape()[1], 2);
    const auto bias = in_bias_ ? std::optional(split(*in_bias_, 3)[i]) : std::nullopt;
    projections[i] = project(projections[i], split(in_weight_, 3)[i], bias);
  }
  return attend(projections, options);
}

Tensor MultiHeadAttention::operator()(const Tensor& x, const AttentionOptions& options) const {
  check_last_axis("MultiHeadAttention", x, in_weight_.shape()[1], 2);
  return attend(split(project(x, in_weight_, in_bias_), 3, -1), options);
}

Tensor MultiHeadAttention::attend(const std::vector<Tensor>& projections,
                                  const AttentionOptions& options) const {
  const auto by_head = [&](const Tensor& x) {
    Shape shape = x.shape();
    shape.push_back(std::exchange(shape.back(), heads_) / heads_);
    return swap_axes(reshape(x, shape), -2, -3);
  };
  const Tensor mixed =
      attention(by_head(projections[0]), by_head(projections[1]), by_head(projections[2]), options);
  return out_(flatten(swap_axes(mixed, -2, -3), -2));
}

Dropout::Dropout(double probability, Generator generator)
    : probability_(probability), generator_(std::move(generator)) {
  check_fraction("Dropout", "the probability", probability);
}

Tensor Dropout::operator()(const Tensor& x) const {
  if (!is_training() || probability_ == 0) return x;
  const double kept = 1 - probability_;
  return where(Generator(generator_).bernoulli(x.shape(), kept), x * (kept > 0 ? 1 / kept : 0), 0);
}

}  // namespace weft::nn
