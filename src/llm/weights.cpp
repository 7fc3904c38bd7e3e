#include "llm/weights.h"

#include "base/error.h"
#include "base/text.h"
#include "graph/ops/ggml.h"
#include "graph/ops/rearrange.h"

namespace weft::llm {
namespace {

using ir::Op;

/// Rounds each block to the codes and the float16 step of ggml's Q8_0 or Q4_0.
ops::GroupedMatrix round_to_codes(const Value& matrix, int bits) {
  const int last = matrix->rank() - 1;
  const int zero = 1 << (bits - 1);
  constexpr int kBlock = ops::CodeFormat::kBlock;
  const Value blocks =
      ops::split_axis(ir::cast(matrix, DType::F32), last, {matrix->dim(last) / kBlock, kBlock});
  const Value highest = ops::reduce(Op::Max, blocks, {-1}, true);
  const Value lowest = ops::reduce(Op::Min, blocks, {-1}, true);
  const Value extreme =
      ops::where(ops::less(highest, ops::unary(Op::Neg, lowest)), lowest, highest);
  // With so few codes as sixteen, the extreme takes the one that has no opposite.
  const Value step = ir::cast(
      bits == 4 ? ops::div(extreme, -zero) : ops::div(ops::unary(Op::Abs, extreme), zero - 1),
      DType::F16);
  const Value divisor = ops::where(ops::equal(step, 0), 1, step);
  const Value levels = ops::unary(Op::Round, ops::div(blocks, ops::widened(divisor)));
  const Value codes =
      ops::merge_axes(ops::clip(ops::add(levels, zero), 0, 2 * zero - 1), last, last + 2);
  return {{.low_bits = bits, .zero = zero},
          ir::in_stored_form(ops::pack_plane(ir::cast(codes, DType::I32), bits)),
          ops::widened(ir::in_stored_form(ops::merge_axes(step, last, last + 2)))};
}

}  // namespace

Weights::Weights(const Checkpoint& checkpoint, std::string quantize)
    : checkpoint_(checkpoint), quantize_(std::move(quantize)) {
  if (!quantize_.empty() && quantize_ != "q8_0" && quantize_ != "q4_0") {
    fail(ErrorKind::InvalidArgument, "cannot quantize to '{}'; choose q8_0 or q4_0", quantize_);
  }
}

const StoredTensor& Weights::find(const std::string& name) const {
  const auto found = checkpoint_.tensors.find(name);
  if (found == checkpoint_.tensors.end())
    fail(ErrorKind::InvalidFile, "tensor '{}' is missing", name);
  return found->second;
}

int64_t Weights::extent(const std::string& name, int axis) const {
  const Shape& shape = find(name).shape;
  const int rank = static_cast<int>(shape.size());
  return shape[ops::normalise_axis(name, axis, rank)];
}

Value Weights::table(const std::string& key, const Array& numbers) {
  Value& value = known_[key];
  if (!value) {
    value = ir::weight(std::ssize(arrays_), numbers.dtype(), to_dims(numbers.shape()));
    arrays_.push_back(numbers);
  }
  return value;
}

ops::MakeConstant Weights::format_tables() {
  return [this](const Array& numbers) {
    const auto bytes = numbers.bytes();
    return table("#" + std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()),
                 numbers);
  };
}

Value Weights::stored(const std::string& name) {
  const StoredTensor& tensor = find(name);
  if (tensor.parts.front().shape().size() == tensor.shape.size())
    return table(name, tensor.parts.front());
  Values experts;
  for (const Array& part : tensor.parts) {
    if (part.shape() != tensor.parts.back().shape() ||
        part.dtype() != tensor.parts.back().dtype()) {
      fail(ErrorKind::InvalidFile, "tensor '{}': expert {} is missing, or unlike the others", name,
           experts.size());
    }
    const std::string key = experts.empty() ? name : fmt::format("{}#{}", name, experts.size());
    experts.push_back(ops::unsqueeze(table(key, part), 0));
  }
  return ir::concat(experts, 0);
}

Value Weights::tensor(const std::string& name, const Shape& shape) {
  const StoredTensor& tensor = find(name);
  std::array squeezed{tensor.shape, shape};
  for (Shape& each : squeezed) std::erase(each, 1);
  if (squeezed[0] != squeezed[1]) {
    fail(ErrorKind::InvalidFile, "tensor '{}' has the shape {}, and should have {}", name,
         list_of(tensor.shape), list_of(shape));
  }
  const Value elements = tensor.format.empty()
                             ? ir::cast(stored(name), DType::F32)
                             : ops::dequantise_ggml(stored(name), tensor.format, format_tables());
  return ir::reshape(elements, to_dims(shape));
}

Value Weights::decode_matrix(const Value& stored, std::string_view format, bool may_round) {
  if (!format.empty()) {
    const auto grouped = ops::regroup_ggml(stored, format, format_tables());
    return grouped ? ops::dequantise(*grouped)
                   : ops::dequantise_ggml(stored, format, format_tables());
  }
  if (may_round && !quantize_.empty() && stored->dim(-1).divisible_by(ops::CodeFormat::kBlock)) {
    return ops::dequantise(round_to_codes(stored, quantize_ == "q4_0" ? 4 : 8));
  }
  // In one form, so that prompts and decoding share one copy.
  return ir::cast(ir::in_stored_form(stored), DType::F32);
}

Values Weights::matrices(const std::vector<std::string>& names, int64_t inputs) {
  Values joined;
  Values run;
  for (size_t i = 0; i < names.size(); ++i) {
    const StoredTensor& tensor = find(names[i]);
    const size_t rank = names[i].ends_with("_exps.weight") ? 3 : 2;
    if (tensor.shape.size() != rank || tensor.shape.back() != inputs) {
      fail(ErrorKind::InvalidFile,
           "tensor '{}' has the shape {}, and should have {} axes that end in {}", names[i],
           list_of(tensor.shape), rank, inputs);
    }
    run.push_back(stored(names[i]));
    const StoredTensor* next = i + 1 < names.size() ? &find(names[i + 1]) : nullptr;
    if (next && next->format == tensor.format && next->parts.front().dtype() == run.back()->dtype())
      continue;
    // A router's small differences decide which experts run.
    const bool may_round = !names[i].ends_with("ffn_gate_inp.weight");
    joined.push_back(
        decode_matrix(ir::concat(std::exchange(run, {}), 0), tensor.format, may_round));
  }
  return joined;
}

Value Weights::lookup_table(const std::string& name, int64_t width) {
  const bool is_new = !known_.contains(name);
  Value rows = matrix(name, width);
  if (is_new) lookup_tables_.push_back(known_.at(name)->attributes().index);
  return rows;
}

void Weights::check_all_used() const {
  for (const auto& [name, tensor] : checkpoint_.tensors) {
    if (known_.contains(name)) continue;
    fail(ErrorKind::Unsupported, "tensor '{}' is no part of the architecture '{}' as Weft has it",
         name, checkpoint_.config.architecture);
  }
}

Value take(const Value& matrix, const Value& indices) {
  const auto gather = [&](const Value& part) { return ir::gather_unchecked(part, indices); };
  const std::optional<ops::GroupedMatrix> grouped = ops::as_grouped(*matrix);
  return grouped ? ops::dequantise(grouped->map(gather)) : gather(matrix);
}

}  // namespace weft::llm
