// What the architectures are written with: a layer's linear maps and norms, by the names of their
// tensors. Activations are [sequences, length, features].
#pragma once

#include "llm/step.h"
#include "llm/weights.h"

namespace weft::llm {

/// The tensors whose names begin with `prefix`. A name here leaves out that, and ".weight".
struct Layer {
  bool has(std::string_view name) const { return weights.has(weight_name(name)); }
  int64_t extent(std::string_view name, int axis) const {
    return weights.extent(weight_name(name), axis);
  }
  std::string weight_name(std::string_view name) const {
    return prefix + std::string(name) + ".weight";
  }

  /// With its bias, if it has one. Throws unless it has so many `outputs`, where that is given.
  Value linear(std::string_view name, const Value& x, std::optional<int64_t> outputs = {}) const;
  /// Several maps of the same input, which share a matmul as far as their formats allow.
  Values linears(std::initializer_list<std::pair<std::string_view, int64_t>> maps,
                 const Value& x) const;
  /// RMS norm of the last axis.
  Value norm(std::string_view name, const Value& x) const;
  /// `x` itself if the layer has no such norm.
  Value optional_norm(std::string_view name, const Value& x) const {
    return has(name) ? norm(name, x) : x;
  }
  Value with_bias(std::string_view name, const Value& x) const;

  const Config& config;
  Weights& weights;
  Step& step;
  std::string prefix;
};

/// `x` times the transpose of `matrix`.
Value project(const Value& x, const Value& matrix);
int64_t width_of(const Value& x);
/// Splits the last axis into heads of `size`.
Value split_heads(const Value& x, int64_t size);

}  // namespace weft::llm
