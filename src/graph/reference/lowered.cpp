// The ops that only algorithm selection makes.
#include "graph/ir/evaluate.h"
#include "graph/ops/sorting_network.h"
#include "graph/ops/winograd.h"
#include "graph/reference/ops.h"

namespace weft::reference {

void evaluate_sort_stages(const Call& call, ArrayBuilder& result) {
  std::vector<uint64_t> words = call.operands[0].to_vector<uint64_t>();
  for (const auto [bit, direction_bit] : call.node.property<ops::SortStages>().stages) {
    for (size_t low = 0; low < words.size(); ++low) {
      const size_t high = low | size_t{1} << bit;
      const bool descends = direction_bit >= 0 && (low >> direction_bit & 1) != 0;
      if ((words[high] < words[low]) != descends) std::swap(words[low], words[high]);
    }
  }
  result.assign(words);
}

void evaluate_reduce_segments(const Call& call, ArrayBuilder& result) {
  const ir::Op combiner = call.node.attributes().combiner;
  const DType wide = is_float(call.dtype) ? DType::F64 : call.dtype;
  const int64_t width = call.shape[1];
  for (int64_t i = 0; i < result.size(); ++i) {
    const auto bound = [&](size_t input) { return element(call.operands[input], i / width); };
    Scalar total = ir::identity_of(combiner, wide);
    for (int64_t row = bound(1).as_int(); row < bound(2).as_int(); ++row) {
      const Scalar term = element(call.operands[0], row * width + i % width);
      total = ir::evaluate(combiner, wide, std::array{total, term});
    }
    result.set(i, total);
  }
}

void evaluate_transform(const Call& call, ArrayBuilder& result) {
  const auto& rows = call.node.property<ops::TransformMatrix>().rows;
  const std::vector<int>& axes = call.node.attributes().axes;
  const Lanes from(call.operands[0].shape(), axes);
  const Lanes to(call.shape, axes);
  const size_t inputs = rows.front().size();
  for (size_t lane = 0; lane < to.starts.size(); ++lane) {
    for (size_t i = 0; i < to.offsets.size(); ++i) {
      double total = 0;
      for (size_t j = 0; j < from.offsets.size(); ++j) {
        const double factor = rows[i / rows.size()][j / inputs] * rows[i % rows.size()][j % inputs];
        if (factor == 0) continue;
        total +=
            factor * element(call.operands[0], from.starts[lane] + from.offsets[j]).as_double();
      }
      result.set(to.starts[lane] + to.offsets[i], total);
    }
  }
}

void evaluate_winograd_output(const Call& call, ArrayBuilder& result) {
  constexpr int kTaps = ops::kWinogradTaps;
  const auto image = call.operands[ops::ImageInput].to_vector<double>();
  const auto filters = call.operands[ops::FiltersInput].to_vector<double>();
  const Strides strides = row_major_strides(call.operands[ops::ImageInput].shape());
  const int64_t channels = call.operands[ops::ImageInput].shape()[1];
  const int64_t height = call.shape[1] * ops::kWinogradOutputs;
  const int64_t width = call.shape[3] * ops::kWinogradOutputs;
  const int64_t outputs = call.shape.back();
  std::vector<double> sums(result.size());
  for (int64_t pixel = 0; pixel * outputs < result.size(); ++pixel) {
    const int64_t y = pixel / width % height;
    const int64_t x = pixel % width;
    if (y >= call.offsets[0] || x >= call.offsets[1]) continue;
    const int64_t corner = pixel / (height * width) * strides[0] + y * strides[2] + x;
    for (int64_t k = 0; k < channels * kTaps * kTaps; ++k) {
      const int64_t tap = k / channels;
      const double factor =
          image[corner + k % channels * strides[1] + tap / kTaps * strides[2] + tap % kTaps];
      for (int64_t i = 0; i < outputs; ++i) {
        sums[pixel * outputs + i] += factor * filters[k * outputs + i];
      }
    }
  }
  result.assign(sums);
}

}  // namespace weft::reference
