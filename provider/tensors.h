// TensorView: the type, shape and address of the tensor in an OrtValue.
#pragma once

#include <weft/array.h>

#include "provider/api.h"

namespace weft::provider {

struct TensorView {
  explicit TensorView(const OrtValue* value);

  /// Throws if the element type is no DType.
  DType dtype() const;

  int64_t type;  // A number of TensorProto.DataType.
  Shape shape;
  /// Null for strings. It may be read only if the tensor is on the host.
  std::byte* data = nullptr;
  size_t size = 0;  // In bytes.
  bool is_on_host;
};

bool is_host(const OrtMemoryDevice* device);

/// An array with the same elements that owns them.
Array copy_of(const Array& array);

}  // namespace weft::provider
