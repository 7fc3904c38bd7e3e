#include "api/stream/stream_runner.h"

#include <algorithm>

#include "api/stream/growing.h"
#include "base/error.h"
#include "base/text.h"

namespace weft::api {
namespace {

std::optional<size_t> place_of(const std::vector<ValueInfo>& values, const std::string& name) {
  const auto found = std::ranges::find(values, name, &ValueInfo::name);
  return found == values.end() ? std::nullopt : std::optional<size_t>(found - values.begin());
}

std::map<std::string, std::string> carried_by_names(const ModelInfo& info) {
  constexpr std::string_view kPresent = "present";
  std::map<std::string, std::string> carried;
  for (const ValueInfo& output : info.outputs) {
    const size_t at = output.name.find(kPresent);
    if (at == std::string::npos) continue;
    for (const char* past : {"past_key_values", "past"}) {
      const std::string input = std::string(output.name).replace(at, kPresent.size(), past);
      if (place_of(info.inputs, input)) carried.emplace(output.name, input);
    }
  }
  return carried;
}

int64_t bytes_of(const StoredValue& value) {
  return product(to_dims(value.shape())).constant().value() *
         static_cast<int64_t>(size_of(value.dtype()));
}

}  // namespace

StreamRunner::StreamRunner(ModelRunner& model, Engine& engine, StreamOptions options)
    : model_(model),
      engine_(engine),
      info_(model.info()),
      initial_(std::move(options.initial)),
      held_(info_.inputs.size()) {
  if (options.carried.empty()) options.carried = carried_by_names(info_);
  if (options.carried.empty() && initial_.empty()) {
    fail(ErrorKind::InvalidArgument,
         "no 'present' output of the model has a 'past' input; say which outputs are carried");
  }
  for (const auto& [from, to] : options.carried) {
    const std::optional<size_t> output = place_of(info_.outputs, from);
    const std::optional<size_t> input = place_of(info_.inputs, to);
    if (!input) refuse_unknown_input(info_, to);
    if (!output) fail(ErrorKind::InvalidArgument, "the model has no output '{}' to carry", from);
    const ir::Donation pair{static_cast<int64_t>(*input), *output};
    if (std::ranges::count(carried_, pair.input, &ir::Donation::input) > 0) {
      fail(ErrorKind::InvalidArgument, "several outputs are carried to input '{}'", to);
    }
    carried_.push_back(pair);
  }
  for (const auto& [name, array] : initial_) {
    const std::optional<size_t> input = place_of(info_.inputs, name);
    if (!input) refuse_unknown_input(info_, name);
    check_input(info_.inputs[*input], array.dtype(), array.shape());
  }
}

bool StreamRunner::is_carried(size_t output) const {
  return std::ranges::count(carried_, output, &ir::Donation::output) > 0;
}

bool StreamRunner::holds(size_t input) const {
  return held_[input] || initial_.contains(info_.inputs[input].name) ||
         std::ranges::count(carried_, static_cast<int64_t>(input), &ir::Donation::input) > 0;
}

Array StreamRunner::first_value(const ValueInfo& input, const NamedArrays& given) const {
  if (const auto found = initial_.find(input.name); found != initial_.end()) return found->second;
  if (!input.shape) {
    fail(ErrorKind::InvalidArgument,
         "input '{}' has no declared shape, so it needs an initial value", input.name);
  }
  std::map<std::string, int64_t> named;
  for (const ValueInfo& other : info_.inputs) {
    const auto array = given.find(other.name);
    if (array == given.end() || !other.shape) continue;
    for (size_t axis = 0; axis < other.shape->size(); ++axis) {
      named.emplace((*other.shape)[axis].name, array->second.shape()[axis]);
    }
  }
  named.erase("");
  Shape shape;
  size_t bytes = size_of(input.dtype);
  for (const AxisInfo& axis : *input.shape) {
    bytes *= shape.emplace_back(axis.size.value_or(named[axis.name]));
  }
  return {input.dtype, shape, std::vector<std::byte>(bytes)};
}

StreamRunner::Step StreamRunner::start(const NamedArrays& given) {
  for (const auto& [name, array] : given) {
    const std::optional<size_t> input = place_of(info_.inputs, name);
    if (!input) refuse_unknown_input(info_, name);
    if (holds(*input)) fail(ErrorKind::InvalidArgument, "the stream holds input '{}' itself", name);
    check_input(info_.inputs[*input], array.dtype(), array.shape());
  }
  Step step{held_};
  std::vector<std::optional<Array>> on_host(held_.size());
  for (size_t i = 0; i < held_.size(); ++i) {
    if (held_[i]) continue;
    const ValueInfo& input = info_.inputs[i];
    if (!holds(i) && !given.contains(input.name)) refuse_missing_input(input);
    on_host[i] = holds(i) ? first_value(input, given) : given.at(input.name);
    step.inputs[i] = engine_.upload(*on_host[i]);
  }
  const auto contents = [&](size_t i) {
    return on_host[i] ? *on_host[i] : download_carried(engine_, held_[i]);
  };
  onnx::Arguments arguments{.contents = contents, .carried = carried_};
  for (size_t i = 0; i < held_.size(); ++i) {
    check_input(info_.inputs[i], step.inputs[i]->dtype(), step.inputs[i]->shape());
    arguments.shapes.push_back(step.inputs[i]->shape());
  }
  step.outputs = model_.run(step.inputs, arguments);
  return step;
}

void StreamRunner::commit(Step step) {
  for (size_t i = 0; i < held_.size(); ++i) {
    if (!held_[i] && holds(i)) held_[i] = std::move(step.inputs[i]);
  }
  copied_bytes_ = 0;
  for (const auto& [input, output] : carried_) {
    held_[input] = std::move(step.outputs[output]);
    if (!held_[input]->is_prefix()) copied_bytes_ += bytes_of(*held_[input]);
  }
}

NamedArrays StreamRunner::state() const {
  NamedArrays arrays = initial_;
  for (size_t i = 0; i < held_.size(); ++i) {
    if (held_[i]) arrays[info_.inputs[i].name] = download_carried(engine_, held_[i]);
  }
  return arrays;
}

}  // namespace weft::api
