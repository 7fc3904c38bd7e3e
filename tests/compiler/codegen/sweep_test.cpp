#include "compiler/codegen/sweep.h"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

namespace weft::testing {
namespace {

TEST(Sweep, AwkwardSizes) {
  for (const std::string_view program : swept_programs()) {
    if (program.find("_units") == std::string_view::npos) sweep(program);  // MatrixUnits has those.
  }
}

TEST(Sweep, HasEveryDocumentedProgram) {
  std::ifstream page(WEFT_SOURCE_DIR "/docs/compiler.md");
  std::string line;
  while (std::getline(page, line) && !line.starts_with("| Program |")) continue;
  std::vector<std::string> documented;
  while (std::getline(page, line) && line.starts_with('|')) {
    std::istringstream cell(line.substr(0, line.find('|', 1)));
    for (std::string name; std::getline(cell, name, '`') && std::getline(cell, name, '`');) {
      documented.push_back(name);
    }
  }
  EXPECT_THAT(documented, ::testing::UnorderedElementsAreArray(swept_programs()));
}

}  // namespace
}  // namespace weft::testing
