/// Finding the node behind a wrong result. docs/cli.md gives the method and the tolerances.
#pragma once

#include <weft/model.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// What can be wrong with a model's run.
enum class FindingKind {
  Divergence,  ///< From the same inputs, a kernel computes something else than the reference does.
  Overflow,    ///< A node makes an infinity from finite values.
  NotANumber,  ///< A node makes a NaN.
  Drift,       ///< An output is far from the reference's, though no kernel is at fault.
};

/// "divergence", "overflow", "nan" or "drift".
std::string_view name_of(FindingKind kind);

/// One fault, and where it is.
struct Finding {
  FindingKind kind = FindingKind::Divergence;
  /// The ONNX node. There are several if they were merged, or are wrong only when fused, and none
  /// if the finding is about an output.
  std::vector<std::string> nodes;
  std::string kernel;    ///< By its name in `Model::explain`. Empty if there are no nodes.
  int64_t count = 0;     ///< Of the elements that are wrong, infinite or NaN.
  int64_t elements = 0;  ///< Of the whole value.
  double max_error = 0;  ///< The largest absolute difference; infinite if one side is not finite.
  std::string message;   ///< The whole finding, as one line.
};

/// How far an output of a normal run is from the reference's, with all errors accumulated.
struct OutputError {
  std::string name;
  /// In the L2 norm, over the elements that are finite on both sides, leaving out mask values.
  double relative_error = 0;
  double max_error = 0;  ///< As `Finding::max_error`.
};

/// What `verify` gives.
struct VerifyResult {
  /// In the order of the run, so the first may be the cause of the others. At most 16.
  std::vector<Finding> findings;
  /// Infinities and NaNs that reach no output, as when a model replaces them on purpose.
  std::vector<Finding> absorbed;
  /// Empty if the reference cannot run the whole model, as with a custom kernel.
  std::vector<OutputError> outputs;
  int64_t kernels = 0;            ///< Those that were compared, including those that run at load.
  int64_t unchecked_kernels = 0;  ///< Those that the reference cannot run.

  bool passed() const { return findings.empty(); }
};

/// How `verify` loads the model, and how strict it is.
struct VerifyOptions {
  /// The kernels are those that `Model::load` gives with these. `on_progress` follows the checks.
  ModelOptions model = {};
  /// Multiplies every tolerance.
  double tolerance_scale = 1;
};

/// Runs the model in the file on a GPU device one kernel at a time, and compares each with the
/// reference evaluator on the inputs that it really got.
VerifyResult verify(const std::string& path, const NamedArrays& inputs,
                    const Device& device = Device::default_device(),
                    const VerifyOptions& options = {});

}  // namespace weft
