// The .npz format: a ZIP archive of .npy files.
#pragma once

#include <weft/io.h>

#include "base/os/atomic_file.h"
#include "formats/bytes.h"

namespace weft::formats {

/// The results own their elements.
NamedArrays decode_npz(Bytes file);

void write_npz(AtomicFile& file, const NamedArrays& arrays);

}  // namespace weft::formats
