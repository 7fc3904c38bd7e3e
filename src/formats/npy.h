// Reads and writes NumPy's .npy format.
#pragma once

#include <weft/array.h>

#include <string>

#include "formats/bytes.h"

namespace weft::formats {

bool is_npy(Bytes file);

/// Reads any version, byte order and element order. The result owns its elements.
Array decode_npy(Bytes file);

/// A .npy file is the header followed by the array's bytes.
struct EncodedNpy {
  std::string header;
  Array array;
};

/// NumPy has no bfloat16, so a bfloat16 array is widened, exactly, to float32.
EncodedNpy encode_npy(const Array& array);

}  // namespace weft::formats
