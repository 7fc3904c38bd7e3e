// LazyModel makes a model an op on lazy tensors, and holds its parameters as tensors. It uploads
// nothing before first use, and is thread-safe.
#pragma once

#include <weft/transforms.h>

#include <mutex>

#include "model/runner.h"
#include "tensor/expression.h"

namespace weft::detail {

class LazyModel {
 public:
  LazyModel(model::Runner& runner, Device device) : runner_(runner), device_(std::move(device)) {}

  /// The parameters if `trainable`, and otherwise the buffers.
  NamedTensors variables(bool trainable);
  /// `inputs` and the results are in the model's order. `arguments` needs only `overridden`.
  Tensors call(const Tensors& inputs, model::Arguments arguments);
  /// Copies to the runner the parameters that were assigned since the last update.
  void update_runner();

 private:
  struct Parameter {
    Tensor tensor;
    bool is_trainable;
    std::weak_ptr<const engine::DeviceArray> in_runner;  // Weak, to allow in-place updates.
  };

  /// The model's graph for some input shapes. Its Inputs are the model's, a random key, the
  /// parameters and then `constants`.
  struct ModelGraph {
    model::ShapeClass shape_class;
    ir::Values outputs;
    Expressions constants;
    bool is_random;
  };

  struct Constant {
    Array on_host;  // Keeps the key's address from being reused.
    ExpressionPtr on_device;
  };

  /// The functions below need `mutex_`.
  const std::map<std::string, Parameter>& uploaded_parameters();
  const ModelGraph& graph_for(const Tensors& inputs, model::Arguments& arguments);
  ModelGraph with_weights_as_inputs(model::Stage stage, const model::Arguments& arguments);
  ExpressionPtr uploaded(const Array& constant);
  Tensor next_key();

  static constexpr size_t kMaxGraphs = 32;

  std::mutex mutex_;
  model::Runner& runner_;
  const Device device_;
  std::optional<std::map<std::string, Parameter>> parameters_;
  std::map<std::tuple<const std::byte*, DType, Shape>, Constant> constants_;
  LruCache<ModelGraph> graphs_{kMaxGraphs};
  std::optional<Tensor> key_;
};

}  // namespace weft::detail
