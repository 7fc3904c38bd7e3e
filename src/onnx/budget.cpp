#include "onnx/budget.h"

#include "base/error.h"

namespace weft::onnx {

void Budget::spend_nodes(int64_t count) {
  if (count > left_.nodes) refuse_more_nodes(limits_.nodes);
  left_.nodes -= count;
}

void Budget::spend_elements(int64_t count) {
  if (!has_elements(count)) {
    fail(ErrorKind::Unsupported, "a model's tables may have at most {} entries in all",
         limits_.host_elements);
  }
  left_.host_elements -= count;
}

void refuse_more_nodes(int64_t most) {
  fail(ErrorKind::Unsupported,
       "a model may have at most {} nodes, with its functions expanded and short loops unrolled",
       most);
}

void check_nesting(int depth) {
  if (depth > kDeepestNesting) {
    fail(ErrorKind::Unsupported, "subgraphs and function calls may nest at most {} deep",
         kDeepestNesting);
  }
}

}  // namespace weft::onnx
