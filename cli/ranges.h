// Parses `--range` flags.
#pragma once

#include <weft/model_info.h>

#include <string>
#include <vector>

namespace weft::cli {

/// Each argument is "AXIS=SIZE", "AXIS=MIN..MAX", "AXIS=MIN..MAX:STEP", or a sum as "AXIS=A+B".
SizeRanges parse_ranges(const std::vector<std::string>& arguments);

}  // namespace weft::cli
