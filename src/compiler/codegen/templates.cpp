#include "compiler/codegen/templates.h"

#include <algorithm>

namespace weft::codegen {

bool is_read_along_depth(const std::vector<double>& strides, size_t side) {
  const double across = strides[strides.size() - 2 + side];
  const double depth = strides[strides.size() - 1 - side];
  return depth != 0 && (across == 0 || depth < across);
}

void for_each_step(Builder& builder, const Dim& count, int unroll,
                   const std::function<void(const Dim& step)>& body) {
  const int64_t run = std::clamp<int64_t>(count.bounds().max, 1, unroll);
  builder.loop(count.bounds().max <= run ? 1 : ceil_div(count, run), [&](const Dim& outer) {
    for (int64_t i = 0; i < run; ++i) body(outer * run + i);
  });
}

}  // namespace weft::codegen
