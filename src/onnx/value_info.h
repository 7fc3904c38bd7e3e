#pragma once

#include <weft/array.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::onnx {

/// An axis as the file declares it: fixed if it has a size, else named, else unknown.
struct Axis {
  std::optional<int64_t> size;
  std::string name;
};

/// A model's input or output as the file declares it.
struct ValueInfo {
  std::string name;
  /// Absent if the file gives none, or one that Weft lacks.
  std::optional<DType> dtype;
  /// Such as "float32", "string" or "sequence". Empty if the file gives no type.
  std::string type_name;
  /// Absent if not even the rank is given.
  std::optional<std::vector<Axis>> axes;

  /// Such as "int64[batch, 128, ?]".
  std::string describe() const;
};

struct NamedArray {
  std::string name;
  Array array;
};

}  // namespace weft::onnx
