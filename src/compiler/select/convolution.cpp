// The algorithms for Conv. Implicit GEMM is a matmul over a sliding-window view of the image, so
// that the im2col matrix is never stored. A depthwise convolution becomes a reduction.
#include <algorithm>

#include "compiler/select/algorithm.h"
#include "compiler/select/splitting.h"
#include "graph/ops/composites.h"
#include "graph/ops/decompose.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/winograd.h"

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

/// Winograd rounds more, and moves more data. It pays in float32, where multiplications are the
/// limit, if there are enough channels to repay the transforms, and enough work for three more
/// dispatches.
void winograd(Problem& problem) {
  constexpr int64_t kFewestChannels = 20;  // Half the harmonic mean of those in and those out.
  constexpr int64_t kFewestTiles = 64;
  constexpr double kLeastWorkPerUnit = 4e6;       // In multiplications.
  constexpr int64_t kDirectStepsPerChannel = 40;  // For a thread that distrusts its whole tile.
  const Value& node = problem.node;
  const Value& filters = node->input(1);
  const std::vector<int64_t> ones{1, 1};
  if (kIsBrowser || !problem.has_workgroups() || node->dtype() != DType::F32 ||
      problem.options.half_operands || ops::extents(filters, ops::kFirstSpatial) != Dims{3, 3} ||
      node->attributes().steps != ones || node->attributes().dilations != ones ||
      node->property<ops::ConvGroups>().count != 1 || !filters->dim(0).divisible_by(kLanes) ||
      !filters->dim(1).divisible_by(kLanes)) {
    return;
  }
  const int64_t outputs = filters->dim(0).typical();
  const int64_t inputs = filters->dim(1).typical();
  const Dim tiles = node->dim(0) * ceil_div(node->dim(2), ops::kWinogradOutputs) *
                    ceil_div(node->dim(3), ops::kWinogradOutputs);
  const double work = 9.0 * static_cast<double>(node->element_count().typical() * inputs);
  const int64_t bytes = tiles.typical() * ops::kWinogradInputs * ops::kWinogradInputs *
                        std::max(inputs, outputs) * size_of(DType::F32);
  // The margin leaves room for the largest size of a class.
  if (inputs * outputs < kFewestChannels * (inputs + outputs) || tiles.typical() < kFewestTiles ||
      work < kLeastWorkPerUnit * std::max(problem.target.compute_units, 16) ||
      2 * bytes > problem.target.max_binding_bytes ||
      kDirectStepsPerChannel * inputs > problem.target.max_loop_steps) {
    return;
  }
  problem.set_key("conv f32", {node->input()->element_count().typical(), outputs, 9 * inputs});
  problem.offer("winograd", kPreferred, [&node] { return ops::winograd_conv(*node); });
}

void implicit_gemm(Problem& problem) {
  problem.offer("image in place", kPreferred,
                [&node = problem.node] { return ops::decompose(node); });
}

}  // namespace weft::selection
