// The algorithms for Conv. Both are implicit GEMM: a matmul over a sliding-window view of the
// image, so that the im2col matrix is never stored. A depthwise convolution becomes a reduction.
#include <algorithm>

#include "compiler/select/algorithm.h"
#include "compiler/select/splitting.h"
#include "graph/ops/composites.h"
#include "graph/ops/decompose.h"

namespace weft::selection {

/// First copies the image so that its channels are innermost, in whole vectors.
void packed_implicit_gemm(Problem& problem) {
  const Value& node = problem.node;
  const Value& image = node->input(0);
  const Value& source = image->op() == Op::Pad ? image->input() : image;
  const bool is_packed = image->dim(1).divisible_by(kLanes) && source->op() != Op::Input;
  if (is_packed || node->property<ops::ConvGroups>().count != 1 || !is_float(node->dtype())) return;

  // Gathering single elements would take far longer than tensor cores do to multiply them. A thread
  // that works alone reads each tap again for every few outputs.
  const Dim depth = product(std::span(node->input(1)->shape()).subspan(1));
  const bool on_tensor_cores = problem.allows_tensor_cores(node->dtype(), depth);
  const bool pays = on_tensor_cores || !problem.has_workgroups();
  problem.set_key(on_tensor_cores ? "conv f16" : "conv f32",
                  {image->element_count().typical(), node->dim(1).typical(), depth.typical()});
  problem.offer("packed image", pays ? kPreferred : kAlternative, [&node, &image] {
    std::vector<int> channels_last = axis_range(0, image->rank());
    std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
    const Value packed = ir::materialise(ir::permute(pad_to_vectors(image, 1), channels_last));
    return ir::with_inputs(node, {ir::permute(packed, inverse_permutation(channels_last)),
                                  pad_to_vectors(node->input(1), 1)});
  });
}

void implicit_gemm(Problem& problem) {
  problem.offer("image in place", kPreferred,
                [&node = problem.node] { return ops::decompose(node); });
}

}  // namespace weft::selection
