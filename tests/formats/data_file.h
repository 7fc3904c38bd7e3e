#pragma once

#include <string>

namespace weft::testing {

inline std::string data_file(const std::string& name) {
  return WEFT_SOURCE_DIR "/tests/formats/data/" + name;
}

}  // namespace weft::testing
