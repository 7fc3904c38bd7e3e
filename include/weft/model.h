/// Model: an ONNX file on a device, to run, to train, to explain and to tune.
#pragma once

#include <weft/array.h>
#include <weft/device.h>
#include <weft/explain.h>
#include <weft/model_info.h>
#include <weft/precision.h>
#include <weft/tune.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace weft {

namespace detail {
class LoadedModel;
}

class Tensor;

using NamedTensors = std::map<std::string, Tensor>;
using NamedShapes = std::map<std::string, Shape>;

/// The attributes of an ONNX node, by name.
using OpAttribute = std::variant<int64_t, double, std::string, Array, std::vector<int64_t>,
                                 std::vector<double>, std::vector<std::string>>;
using OpAttributes = std::map<std::string, OpAttribute>;

/// Builds a node's outputs from its inputs, with any ops or a `Kernel`. It is called when the model
/// is compiled, once for each node and set of input shapes, so the tensors cannot be read. An input
/// that the node leaves out is a default-constructed Tensor.
using CustomOp =
    std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs, const OpAttributes&)>;

struct ModelOptions {
  /// Whether `load` compiles a model whose inputs are all static, and uploads its weights.
  /// Otherwise the first run does.
  bool prepare = true;
  /// If false, every op but a view is a kernel of its own. For finding faults.
  bool fuse = true;
  /// Also called by any run that has to compile. It must not use the model.
  ProgressCallback on_progress;
  /// The `cpu` device refuses F16.
  Precision precision = Precision::F32;
  /// By domain and name, as "com.example.Swish". They come before Weft's own ops of the same name.
  std::map<std::string, CustomOp> custom_ops;
  /// Cancels `load`, as `RunOptions::should_stop` cancels a run. It is not called after loading.
  std::function<bool()> should_stop;
  /// If not empty, `load` compiles all that these sizes need, so that no run within them compiles.
  /// Every dynamic axis then needs a range. A run with other sizes compiles as usual.
  SizeRanges size_ranges;
};

struct RunOptions {
  /// Asked often, on the calling thread, while the run compiles, computes or waits. Once it says
  /// true, the run throws `ErrorKind::Cancelled`; kernels that the device already has still finish.
  /// It must be quick, and must not use the model or its device.
  std::function<bool()> should_stop;
};

/// An ONNX model on a device. Copies refer to the same model. Safe to use from several threads.
class Model {
 public:
  /// Large weights are read when they are needed. If their file has been overwritten in place by
  /// then, that call throws InvalidFile. To rename another file over it, or to delete it, is safe.
  static Model load(const std::string& path, const Device& device = Device::default_device(),
                    const ModelOptions& options = {});
  /// The model cannot have external data.
  static Model load(std::vector<std::byte> bytes, const Device& device = Device::default_device(),
                    const ModelOptions& options = {});
  /// Needs no device, and lists what is unsupported rather than refusing it.
  static ModelInfo inspect(const std::string& path);

  const ModelInfo& info() const;
  const Device& device() const;

  /// From host inputs to host outputs. An array of another type than its input is converted with
  /// a warning, unless a value would change by more than the rounding of floats.
  NamedArrays run(const NamedArrays& inputs, const RunOptions& options = {}) const;
  /// Starts a run whose outputs stay on the device. An error that only running can find, such as
  /// an index out of range, is thrown when an output is read. It waits only where the model's
  /// shapes or control flow depend on computed values, for those values.
  template <typename = void>  // So that a braced list of Arrays goes to the overload above.
  NamedTensors run(const NamedTensors& inputs, const RunOptions& options = {}) const;

  /// The model as an op on lazy tensors: it fuses with what is around it, and is differentiable in
  /// its inputs and its parameters. It computes at `Precision::F32`, and refuses a model whose
  /// shapes or control flow depend on data.
  NamedTensors operator()(const NamedTensors& inputs) const;
  /// The float initialisers that can be trained, by name. Each call gives handles to the same
  /// tensors. What is assigned to them counts for every later call and `run` of this model; after a
  /// change, `run` prepares its weights anew.
  NamedTensors parameters() const;
  /// As `parameters`, for untrained initialisers such as masks and position tables.
  NamedTensors buffers() const;

  ModelStatistics statistics() const;

  /// The kernels for inputs of these shapes; static inputs may be left out. Nothing is uploaded or
  /// run. The `cpu` device lists the kernels for WebGPU's default limits.
  Explanation explain(const NamedShapes& shapes = {}, const ExplainOptions& options = {}) const;

  /// Autotunes: times other kernels for such inputs, and stores the faster ones that give the same
  /// outputs. This model uses them from then on, as does all that the device compiles later.
  TuneResult tune(const NamedArrays& inputs, const TuneOptions& options = {}) const;

 private:
  friend class detail::LoadedModel;
  explicit Model(std::shared_ptr<detail::LoadedModel> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<detail::LoadedModel> loaded_;
};

}  // namespace weft
