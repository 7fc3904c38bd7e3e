#include "onnx/ops/table.h"

namespace weft::onnx {
namespace {

Values branch(Call& call) {
  call.ignore({"then_branch", "else_branch"});
  return call.inline_graph(call.scalar(0).as_bool() ? "then_branch" : "else_branch");
}

}  // namespace

OpTable control_ops() { return {{"If", branch}}; }

}  // namespace weft::onnx
