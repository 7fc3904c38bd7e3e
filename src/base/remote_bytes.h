// Bytes that the host cannot wait for, as those of a file are in a browser. Only the device can
// fetch them, in the order of its other work.
#pragma once

#include <cstdint>

namespace weft {

/// A position in one of the files that the device knows by number.
struct RemoteBytes {
  int file;
  int64_t offset;
};

}  // namespace weft
