#include "onnx/constant_folder.h"

#include <algorithm>

#include "base/deferred_bytes.h"
#include "graph/ir/primitives.h"

namespace weft::onnx {
namespace {

constexpr int64_t kSmall = 64;        // The most elements to fold eagerly, or to specialise on.
constexpr int64_t kElementWords = 5;  // An Element is as large as this many entries of a table.

bool is_within_reach(const Value& value, int64_t limit, const Weights& weights) {
  if (value->element_count().bounds().min > limit) return false;
  if (value->op() != Op::Weight) return is_computable(value->op());
  return !DeferredBytes::remote(weights.arrays()[value->attributes().index]);
}

/// Whether an input is a list such as a shape, as opposed to the data that a model works on. Floats
/// that lead to a condition or a size count as data, because few runs would repeat them.
bool is_parameter(const Value& value, const Value& required) {
  return value->op() == Op::Input && value->rank() <= 1 &&
         value->element_count().bounds().min <= kSmall &&
         (!is_float(value->dtype()) || is_float(required->dtype()));
}

/// Each node can double the length of an expression. Past this limit, its symbols become constants
/// or the device computes it.
void keep_short(const Dim& size) {
  constexpr int64_t kLongest = 256;
  if (size.length() > kLongest) decide_value(size);
}

Elements elements_of(const Array& array) {
  Elements elements;
  for (int64_t i = 0; i < array.size(); ++i) elements.emplace_back(element_of(array, i));
  return elements;
}

Array to_array(const Value& value, const Elements& elements) {
  const size_t width = size_of(value->dtype());
  std::vector<std::byte> bytes(elements.size() * width);
  for (size_t i = 0; i < elements.size(); ++i) elements[i].scalar().store(&bytes[i * width]);
  return {value->dtype(), evaluate(value->shape(), {}), std::move(bytes)};
}

}  // namespace

const Elements* ConstantFolder::find(const Value& value) const {
  const auto found = entries_.find(value.get());
  return found != entries_.end() && found->second.elements ? &*found->second.elements : nullptr;
}

const Elements* ConstantFolder::remember(const Value& value, std::optional<Elements> elements) {
  entries_[value.get()] = {value, std::move(elements)};
  return find(value);
}

Elements ConstantFolder::compute(const Value& value) {
  const int64_t index = value->attributes().index;
  if (value->op() == Op::Weight) return elements_of(weights_.arrays()[index]);
  if (value->op() == Op::Input) return specialise_(index);
  std::vector<const Elements*> inputs;
  for (const Value& input : value->inputs()) inputs.push_back(find(input));
  Elements elements = compute_elements(*value, inputs);
  for (const Element& element : elements) {
    if (element.is_symbolic()) keep_short(element.is_whole() ? element.dim() : element.bits());
  }
  return elements;
}

// The recursion stops at the results of earlier ONNX nodes, which have entries. But one node can
// make a long chain, as a Sum of many inputs does.
const Elements* ConstantFolder::known(const Value& value, int depth) {
  constexpr int kLongestChain = 256;
  if (entries_.contains(value.get())) return find(value);
  if (depth > kLongestChain || !is_static(value->shape()) ||
      !is_within_reach(value, kSmall, weights_)) {
    return nullptr;
  }
  for (const Value& input : value->inputs()) {
    if (!known(input, depth + 1)) return remember(value, std::nullopt);
  }
  try {
    return remember(value, compute(value));
  } catch (const UndecidedSize&) {
    // The device can compute the value from the sizes, so do not narrow the shape class for it.
    return remember(value, std::nullopt);
  }
}

const Elements* ConstantFolder::require(const Value& value, bool may_specialise) {
  if (const Elements* elements = known(value)) return elements;
  const ir::Values steps = ir::topological_order({value});
  for (const Value& step : steps) {
    const bool is_in_reach = is_within_reach(step, kMaxRequired, weights_);
    if (may_specialise && specialise_ ? !is_in_reach && !is_parameter(step, value)
                                      : !is_in_reach || !is_static(step->shape())) {
      return nullptr;
    }
  }
  for (const Value& step : steps) {
    for (const Dim& extent : step->shape()) decide_value(extent);
    if (find(step)) continue;
    const int64_t cost = decide_value(step->element_count()) * kElementWords;
    if (!budget_.has_elements(cost)) return nullptr;
    budget_.spend_elements(cost);
    remember(step, compute(step));
  }
  return find(value);
}

Value ConstantFolder::constant(const Value& like, const Elements& elements) {
  return weights_.constant(to_array(like, elements));
}

Value ConstantFolder::fold(const Value& value) {
  std::ranges::for_each(value->shape(), keep_short);
  const Elements* elements = value->inputs().empty() ? nullptr : known(value);
  if (!elements) return value;
  if (std::ranges::none_of(*elements, &Element::is_symbolic)) return constant(value, *elements);
  const bool is_uniform = std::ranges::count(*elements, elements->front()) == std::ssize(*elements);
  if (!is_uniform || !elements->front().is_whole()) return value;
  return ir::full(value->shape(), elements->front().dim(), value->dtype());
}

}  // namespace weft::onnx
