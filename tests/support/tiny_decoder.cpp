#include "support/tiny_decoder.h"

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/functions.h"
#include "graph/ops/quantised.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/rotary.h"
#include "model/cache.h"
#include "support/arrays.h"

namespace weft::testing {
namespace {

constexpr int64_t kHeadSize = 16;
constexpr int64_t kWidth = 4 * kHeadSize;
constexpr int64_t kCachedHeads = 2;
constexpr int kSequenceAxis = 2;

ValueInfo cache_info(std::string name, std::string length) {
  return {std::move(name), DType::F32,
          std::vector<AxisInfo>{{1}, {kCachedHeads}, {.name = std::move(length)}, {kHeadSize}}};
}

ir::Value project(const ir::Value& x, const ir::Value& matrix) {
  return ops::matmul(x, ops::swap_axes(matrix, 0, 1));
}

}  // namespace

TinyDecoder::TinyDecoder()
    : info_{.inputs = {{"tokens", DType::I32, std::vector<AxisInfo>{{1}, {.name = "n"}}},
                       cache_info("keys", "past"),
                       cache_info("values", "past")},
            .outputs = {{"logits"},
                        cache_info("next_keys", "all"),
                        cache_info("next_values", "all")}},
      embedding_(add_matrix(kVocabulary)),
      query_(add_matrix(kWidth)),
      key_(add_matrix(kCachedHeads * kHeadSize)),
      value_(add_matrix(kCachedHeads * kHeadSize)),
      output_(add_matrix(kWidth)),
      head_(add_matrix(kVocabulary)) {}

ir::Value TinyDecoder::add_matrix(int64_t rows) {
  constexpr int64_t kBlock = 32;
  const auto add = [&](const Array& array) {
    weights_.push_back(array);
    return ir::weight(std::ssize(weights_) - 1, array.dtype(), to_dims(array.shape()));
  };
  const ir::Value bytes =
      add(random_array(DType::I8, {rows, kWidth / 2}, weights_.size()).astype(DType::U8));
  const ir::Value scales = add(random_array(DType::F32, {rows, kWidth / kBlock}, weights_.size()));
  return ops::dequantise_blocks(bytes, ops::mul(scales, 0.05), nullptr, 4, kBlock, kWidth);
}

std::vector<model::State> TinyDecoder::state() const {
  return {{"next_keys", "keys", kSequenceAxis}, {"next_values", "values", kSequenceAxis}};
}

model::OrNeeded<model::Stage> TinyDecoder::build(const model::Request& request) {
  const auto input = [&](int64_t i) {
    return ir::input(i, info_.inputs[i].dtype, request.shape_class.shapes()[i]);
  };
  const Dim count = input(0)->dim(1);
  const Dim past = input(1)->dim(kSequenceAxis);
  const ir::Value x = ir::gather(embedding_, input(0), 0);
  const ir::Value normed = ops::rms_normalise(x, {2}, 1e-6);
  const auto heads = [&](const ir::Value& matrix) {
    const ir::Value y = project(normed, matrix);
    return ops::swap_axes(ops::split_axis(y, 2, {y->dim(2) / kHeadSize, kHeadSize}), 1, 2);
  };

  const Dims grid{count, kHeadSize / 2};
  const ir::Value positions =
      ops::add(ir::iota(grid, 0, DType::F32), ir::full(grid, past, DType::F32));
  const ir::Value angles =
      ops::mul(positions, ops::exp(ops::mul(ir::iota(grid, 1, DType::F32), -1)));
  const auto rotated = [&](const ir::Value& y) {
    return ops::rotary(y, grid[1], ops::unary(ir::Op::Cos, angles), ops::unary(ir::Op::Sin, angles),
                       ops::RotaryLayout::Halves);
  };

  model::Stage stage;
  const ir::Value attended = ops::attention({
      .queries = rotated(heads(query_)),
      .keys =
          model::append_to_cache(request, stage, 1, input(1), rotated(heads(key_)), kSequenceAxis),
      .values = model::append_to_cache(request, stage, 2, input(2), heads(value_), kSequenceAxis),
      .keep = ops::causal_mask(count, past + count, past),
      .scale = 0.25,
      .softcap = 2,
      .has_grouped_heads = true,
  });
  const ir::Value mixed = project(ops::merge_axes(ops::swap_axes(attended, 1, 2), 2, 4), output_);
  stage.graph.outputs[0] = project(ops::add(x, mixed), head_);
  return stage;
}

NamedArrays TinyDecoder::prompt(const std::vector<int32_t>& tokens) {
  const Array empty(DType::F32, {1, kCachedHeads, 0, kHeadSize}, {});
  return {{"tokens", Array({1, std::ssize(tokens)}, tokens)}, {"keys", empty}, {"values", empty}};
}

}  // namespace weft::testing
