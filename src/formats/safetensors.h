// The .safetensors format: the length of a JSON header, that header, and the arrays' bytes.
#pragma once

#include <weft/io.h>

#include "base/os/atomic_file.h"
#include "formats/bytes.h"

namespace weft::formats {

constexpr uint64_t kLongestHeader = 100'000'000;  // The format's own limit.

bool is_safetensors(Bytes file);
/// Where the arrays' bytes start, in a file that starts with `head`.
size_t header_end(Bytes head);

struct Safetensors {
  NamedArrays arrays;
  Metadata metadata;
};

/// The arrays borrow from `file`, and keep its `owner` alive.
Safetensors decode_safetensors(Bytes file, const std::shared_ptr<const void>& owner);

void write_safetensors(AtomicFile& file, const NamedArrays& arrays, const Metadata& metadata);

}  // namespace weft::formats
