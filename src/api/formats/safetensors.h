// The .safetensors format: the length of a JSON header, that header, and the arrays' bytes.
#pragma once

#include <weft/io.h>

#include "api/formats/bytes.h"
#include "base/atomic_file.h"

namespace weft::formats {

bool is_safetensors(Bytes file);

struct Safetensors {
  NamedArrays arrays;
  Metadata metadata;
};

/// The arrays borrow from `file`, and keep its `owner` alive.
Safetensors decode_safetensors(Bytes file, const std::shared_ptr<const void>& owner);

void write_safetensors(AtomicFile& file, const NamedArrays& arrays, const Metadata& metadata);

}  // namespace weft::formats
