// The name, type and shape with which an ONNX graph declares an input or an output.
#pragma once

#include <weft/model_info.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::onnx {

/// A model's input or output as the file declares it.
struct Declaration {
  std::string name;
  /// Absent if the file gives none, or one that Weft lacks.
  std::optional<DType> dtype;
  /// Such as "float32", "string" or "sequence". Empty if the file gives no type.
  std::string type_name;
  /// Absent if not even the rank is given.
  std::optional<std::vector<AxisInfo>> axes;
};

struct NamedArray {
  std::string name;
  Array array;
};

}  // namespace weft::onnx
