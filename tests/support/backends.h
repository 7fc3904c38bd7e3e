#pragma once

#include <string>
#include <vector>

namespace weft::testing {

/// The GPU backends that tests run on: all, or those that WEFT_TEST_DEVICES lists, with commas.
/// There is at least one. The cpu device is their reference, so naming it changes nothing.
std::vector<std::string> backends_under_test();

}  // namespace weft::testing
