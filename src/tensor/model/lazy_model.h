#pragma once

#include <weft/transforms.h>

#include <mutex>

#include "model/runner.h"
#include "tensor/expression.h"

namespace weft::api {

/// A model as an op on lazy tensors, and the tensors that stand for its parameters. Nothing is
/// uploaded until either is asked for. Safe to use from several threads.
class LazyModel {
 public:
  LazyModel(ModelRunner& runner, Device device) : runner_(runner), device_(std::move(device)) {}

  /// The parameters, or else the buffers.
  NamedTensors variables(bool trainable);
  /// `inputs` and the results are in the model's order. `arguments` describes the inputs.
  Tensors call(const Tensors& inputs, onnx::Arguments arguments);
  /// Gives the runner the parameters that were assigned since it last got them.
  void update_runner();

 private:
  struct Parameter {
    Tensor tensor;
    bool is_trainable;
    std::weak_ptr<const StoredValue> in_runner;  // Weak, or updates could not be in place.
  };

  /// The model's graph for some input shapes. Its Inputs are the model's, a random key, the
  /// parameters and then `constants`.
  struct Recipe {
    onnx::ShapeClass shape_class;
    ir::Values outputs;
    Expressions constants;
    bool is_random;
  };

  struct Constant {
    Array on_host;  // It keeps its address from being reused.
    ExpressionPtr on_device;
  };

  /// These need the lock.
  const std::map<std::string, Parameter>& uploaded_parameters();
  Recipe import(const onnx::Arguments& arguments);
  ExpressionPtr uploaded(const Array& constant);
  Tensor next_key();

  static constexpr size_t kMostRecipes = 32;

  std::mutex mutex_;
  ModelRunner& runner_;
  const Device device_;
  std::optional<std::map<std::string, Parameter>> parameters_;
  std::map<std::tuple<const std::byte*, DType, Shape>, Constant> constants_;
  LruCache<Recipe> recipes_{kMostRecipes};
  std::optional<Tensor> key_;
};

}  // namespace weft::api
