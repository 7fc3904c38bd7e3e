#include "cli/command.h"

#include <weft/io.h>

#include <algorithm>

namespace weft::testing {

Outcome CommandTest::weft(const Arguments& arguments) const {
  const int status = spawn(arguments, streams_.path("err"));
  return {status, read_file(streams_.path("out")), read_file(streams_.path("err"))};
}

std::string CommandTest::output_of(const Arguments& arguments) const {
  const Outcome outcome = weft(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

std::string CommandTest::failure_of(const Arguments& arguments) const {
  constexpr std::string_view kLead = "weft: error: ";
  const Outcome outcome = weft(arguments);
  EXPECT_NE(outcome.status, 0);
  const size_t start = outcome.err.find(kLead);
  if (start == std::string::npos) return "(no error) " + outcome.err;
  std::string cause = outcome.err.substr(start + kLead.size());
  EXPECT_EQ(std::ranges::count(cause, '\n'), 1) << cause;
  return cause;
}

std::string CommandTest::save(const OnnxBuilder& model, const std::string& name) const {
  model.save(folder.path(name));
  return folder.path(name);
}

std::string CommandTest::save(const Array& array, const std::string& name) const {
  save_npy(folder.path(name), array);
  return folder.path(name);
}

OnnxBuilder identity_model(DType dtype, const std::vector<OnnxBuilder::Axis>& axes) {
  return OnnxBuilder()
      .input("x", dtype, axes)
      .node("Identity", {"x"}, {"y"})
      .output("y", dtype, axes);
}

OnnxBuilder two_input_model() {
  return OnnxBuilder()
      .input("a", DType::F32, {"batch", 2})
      .input("b", DType::F32, {"batch", 2})
      .node("Add", {"a", "b"}, {"sum"})
      .node("Mul", {"a", "b"}, {"product"})
      .output("sum", DType::F32, {"batch", 2})
      .output("product", DType::F32, {"batch", 2});
}

}  // namespace weft::testing
