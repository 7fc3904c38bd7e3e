#include "model/stream.h"

#include <algorithm>

#include "base/dtype.h"
#include "model/ahead_of_time.h"
#include "model/inputs.h"

namespace weft::model {

Stream::Stream(Runner& runner, std::map<std::string, std::string> carried,
               const NamedArrays& initial)
    : runner_(runner) {
  const ModelInfo& info = runner.info();
  for (const ValueInfo& input : info.inputs) slots_.push_back({&input});
  if (carried.empty()) {
    const Runner::Lock lock = runner.lock();
    for (const State& state : runner.source().state()) carried.emplace(state.output, state.input);
  }
  if (carried.empty() && initial.empty()) {
    fail(ErrorKind::InvalidArgument,
         "no 'present' output of the model has a 'past' input; say which outputs are carried");
  }
  for (const auto& [from, to] : carried) {
    Slot& slot = slot_of(to);
    const auto output = std::ranges::find(info.outputs, from, &ValueInfo::name);
    if (output == info.outputs.end()) {
      fail(ErrorKind::InvalidArgument, "the model has no output '{}' to carry", from);
    }
    if (slot.fed_by)
      fail(ErrorKind::InvalidArgument, "several outputs are carried to input '{}'", to);
    slot.fed_by = output - info.outputs.begin();
  }
  for (const auto& [name, array] : initial) {
    Slot& slot = slot_of(name);
    slot.initial = with_declared_type(*slot.input, array, runner.engine());
    check_input(*slot.input, slot.initial->dtype(), array.shape());
  }
  // Ranges do not cover overridable inputs.
  if (slots_.size() == info.inputs.size()) AheadOfTime(runner, carried_pairs()).finish();
}

std::vector<ir::Donation> Stream::carried_pairs() const {
  std::vector<ir::Donation> pairs;
  for (int64_t input = 0; const Slot& slot : slots_) {
    if (slot.fed_by) pairs.push_back({input, *slot.fed_by});
    ++input;
  }
  return pairs;
}

Stream::Slot& Stream::slot_of(const std::string& input) {
  const ValueInfo* declared = &input_named(runner_.info(), input);
  const auto found = std::ranges::find(slots_, declared, &Slot::input);
  return found != slots_.end() ? *found : slots_.emplace_back(Slot{declared});
}

bool Stream::is_carried(size_t output) const {
  return std::ranges::any_of(slots_, [&](const Slot& slot) { return slot.fed_by == output; });
}

std::vector<std::string> Stream::output_names() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < runner_.info().outputs.size(); ++i) {
    if (!is_carried(i)) names.push_back(runner_.info().outputs[i].name);
  }
  return names;
}

Array Stream::first_value(const Slot& slot, const NamedValues& given) const {
  const ValueInfo& input = *slot.input;
  if (slot.initial) return *slot.initial;
  if (is_overridable(runner_.info(), input.name)) {
    const Runner::Lock lock = runner_.lock();
    return runner_.source().default_of(input.name);
  }
  if (!input.shape) {
    fail(ErrorKind::InvalidArgument,
         "input '{}' has no declared shape, so it needs an initial value", input.name);
  }
  std::map<std::string, int64_t> named;
  for (const Slot& other : slots_) {
    const auto value = given.find(other.input->name);
    if (value == given.end() || !other.input->shape) continue;
    const Shape& sizes = value->second.shape;
    check_input(*other.input, other.input->dtype, sizes);
    for (size_t i = 0; i < sizes.size(); ++i)
      named.emplace((*other.input->shape)[i].name, sizes[i]);
  }
  named.erase("");
  Shape shape;
  for (const AxisInfo& axis : *input.shape) shape.push_back(axis.size.value_or(named[axis.name]));
  return {input.dtype, shape, std::vector<std::byte>(stored_bytes(input.dtype, shape))};
}

Run Stream::start(const NamedValues& inputs, Placement placement) {
  Arguments arguments{.carried = carried_pairs()};
  for (size_t i = runner_.info().inputs.size(); i < slots_.size(); ++i) {
    arguments.overridden.push_back(slots_[i].input->name);
  }
  std::vector<RunValue> overriding;
  for (const auto& [name, value] : inputs) {
    const auto slot = std::ranges::find(slots_, &input_named(runner_.info(), name), &Slot::input);
    if (slot == slots_.end()) {
      arguments.overridden.push_back(name);
      overriding.push_back(value);
    } else if (slot->is_held()) {
      fail(ErrorKind::InvalidArgument, "the stream holds input '{}' itself", name);
    }
  }
  std::vector<RunValue> values;
  for (Slot& slot : slots_) {
    if (!slot.fed_by && slot.initial && !slot.value) {
      slot.value.emplace(*slot.initial).device = runner_.engine().upload(*slot.initial);
    }
    if (!slot.is_held() && !inputs.contains(slot.input->name)) refuse_missing_input(*slot.input);
    values.push_back(slot.value       ? *slot.value
                     : slot.is_held() ? first_value(slot, inputs)
                                      : inputs.at(slot.input->name));
  }
  values.insert(values.end(), overriding.begin(), overriding.end());
  return {runner_,
          std::move(values),
          std::move(arguments),
          placement,
          {.on_success = [this](std::vector<RunValue>& outputs) { commit(outputs); }}};
}

void Stream::commit(std::vector<RunValue>& outputs) {
  copied_bytes_ = 0;
  for (Slot& slot : slots_) {
    if (!slot.fed_by) continue;
    const RunValue& next = slot.value.emplace(outputs[*slot.fed_by]);
    if (!next.cache_axis) copied_bytes_ += stored_bytes(next.dtype, next.shape);
  }
  std::vector<RunValue> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_carried(i)) results.push_back(std::move(outputs[i]));
  }
  outputs = std::move(results);
}

NamedArrays Stream::state() const {
  NamedArrays arrays;
  for (const auto& [input, fed_by, initial, value] : slots_) {
    if (fed_by && value) {
      arrays[input->name] = used_part(*value, runner_.engine().download(value->device));
    } else if (initial) {
      arrays[input->name] = *initial;
    }
  }
  return arrays;
}

void Stream::reset() {
  for (Slot& slot : slots_) slot.value.reset();
}

}  // namespace weft::model
