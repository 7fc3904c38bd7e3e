/// What a model declares about itself, and what its runs have cost.
#pragma once

#include <weft/array.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct AxisInfo {
  std::optional<int64_t> size;  ///< Absent if the axis is dynamic.
  std::string name;             ///< Of a dynamic axis; may be empty.
};

/// An input or an output, as the model declares it.
struct ValueInfo {
  std::string name;
  DType dtype = DType::F32;
  std::optional<std::vector<AxisInfo>> shape;  ///< Absent if not even the rank is declared.
  /// Set, to "string" or "unknown" say, if the file gives no type that is a DType.
  std::string other_type;

  /// As "float32[batch, 3, ?]". Names are as the file has them.
  std::string type() const;
};

/// The sizes that a dynamic axis will have: from `min` to `max`, both included, `step` apart.
struct SizeRange {
  int64_t min = 0;
  int64_t max = 0;
  int64_t step = 1;
  /// If not empty, the size is the sum of those with these names, and the numbers are unused.
  std::vector<std::string> sum_of;
};

/// By the name of a dynamic axis, or by an input and an axis, as "image[2]". The name of a node
/// that reads one number back from the device, such as a count, gives the range of that number.
using SizeRanges = std::map<std::string, SizeRange>;

/// The descriptive fields of a model's file. Those that the file lacks are empty.
struct ModelMetadata {
  std::string producer_name;
  std::string graph_name;
  std::string graph_description;
  std::string domain;
  std::string description;
  std::optional<int64_t> version;
  std::map<std::string, std::string> properties;
};

struct ModelInfo {
  std::vector<ValueInfo> inputs;  ///< In the file's order, as are the outputs.
  std::vector<ValueInfo> outputs;
  std::string producer;
  int64_t opset = 0;
  std::map<std::string, int64_t> op_counts;  ///< How many nodes there are of each op.
  int64_t weight_bytes = 0;
  std::vector<std::string> unsupported;  ///< Each op or type that keeps Weft from running it.
  /// Further inputs, which a run may leave out: each has an initializer as its default.
  std::vector<ValueInfo> overridable_inputs;
  std::string opset_warning;  ///< If the opset is later than Weft knows, what it cannot check.
  ModelMetadata metadata;

  /// Looks among both kinds of input. Null if there is none.
  const ValueInfo* find_input(std::string_view name) const;
};

/// On the `cpu` device, which compiles nothing, these are zero.
struct ModelStatistics {
  int64_t dispatches = 0;    ///< Of the last run.
  int64_t programs = 0;      ///< The distinct shaders that the model has needed so far.
  int64_t peak_bytes = 0;    ///< Of the whole device: see `Device::memory`.
  int64_t weight_bytes = 0;  ///< Of the weights that the last run read, as the device holds them.
  int64_t live_activation_bytes = 0;  ///< The most that was alive at once in the last run.
  int64_t tuned_decisions = 0;        ///< The choices in the last run that came from `tune`.
};

}  // namespace weft
