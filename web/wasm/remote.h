// Tensors that never enter the module's memory, but go from their file straight to the device.
#pragma once

#include "base/os/model_files.h"

namespace weft::web {

/// Stands for `length` bytes of the file that JavaScript knows by this number.
FileBytes remote_bytes(int file, uint64_t offset, size_t length);

}  // namespace weft::web
