#include "model/stream.h"

#include <algorithm>

#include "model/cache.h"
#include "base/error.h"
#include "base/text.h"

namespace weft::api {
namespace {

// Thrown through the importer when it asks for the elements of an input that only the device has.
struct HeldInputNeeded {
  size_t input;
};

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
      if (info.find_input(input)) carried.emplace(output.name, input);
    }
  }
  return carried;
}

int64_t bytes_of(const StoredValue& value) {
  return product(to_dims(value.shape())).constant().value() *
         static_cast<int64_t>(size_of(value.dtype()));
}

}  // namespace

const Stored& StreamRunner::Step::awaited() const {
  return run_ ? run_->awaited() : buffer_of(inputs_[awaited_input_]);
}

void StreamRunner::Step::supply(const Array& contents) {
  if (run_) {
    run_->supply(contents);
  } else {
    on_host_[awaited_input_] = part_of(contents, inputs_[awaited_input_]);
  }
}

StreamRunner::StreamRunner(ModelRunner& model, Engine& engine, StreamOptions options)
    : model_(model),
      engine_(engine),
      info_(model.info()),
      initial_(with_declared_types(info_, std::move(options.initial), engine)) {
  if (options.carried.empty()) options.carried = carried_by_names(info_);
  if (options.carried.empty() && initial_.empty()) {
    fail(ErrorKind::InvalidArgument,
         "no 'present' output of the model has a 'past' input; say which outputs are carried");
  }
  for (const auto& [from, to] : options.carried) {
    const std::optional<size_t> output = place_of(info_.outputs, from);
    const size_t input = hold(to);
    if (!output) fail(ErrorKind::InvalidArgument, "the model has no output '{}' to carry", from);
    if (is_fed(input)) {
      fail(ErrorKind::InvalidArgument, "several outputs are carried to input '{}'", to);
    }
    carried_.push_back({static_cast<int64_t>(input), *output});
  }
  for (const auto& [name, array] : initial_) {
    const size_t input = hold(name);
    check_input(info_.inputs[input], array.dtype(), array.shape());
  }
  held_.resize(info_.inputs.size());
}

size_t StreamRunner::hold(const std::string& name) {
  if (const std::optional<size_t> place = place_of(info_.inputs, name)) return *place;
  info_.inputs.push_back(input_named(info_, name));
  overridden_.push_back(name);
  return info_.inputs.size() - 1;
}

bool StreamRunner::is_carried(size_t output) const {
  return std::ranges::count(carried_, output, &ir::Donation::output) > 0;
}

std::vector<std::string> StreamRunner::result_names() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < info_.outputs.size(); ++i) {
    if (!is_carried(i)) names.push_back(info_.outputs[i].name);
  }
  return names;
}

bool StreamRunner::is_fed(size_t input) const {
  return std::ranges::count(carried_, static_cast<int64_t>(input), &ir::Donation::input) > 0;
}

bool StreamRunner::holds(size_t input) const {
  return is_fed(input) || initial_.contains(info_.inputs[input].name);
}

Array StreamRunner::first_value(const ValueInfo& input, const NamedArrays& given) const {
  if (const auto found = initial_.find(input.name); found != initial_.end()) return found->second;
  if (is_overridable(info_, input.name)) {
    Array initializer;
    model_.use_file([&](onnx::Model& file) { initializer = file.default_of(input.name); });
    return initializer;
  }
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

StreamRunner::Step StreamRunner::start(const NamedArrays& inputs) {
  const NamedArrays given = with_declared_types(info_, inputs, engine_);
  for (const auto& [name, array] : given) {
    const std::optional<size_t> input = place_of(info_.inputs, name);
    if (input && holds(*input)) {
      fail(ErrorKind::InvalidArgument, "the stream holds input '{}' itself", name);
    }
    check_input(input_named(info_, name), array.dtype(), array.shape());
  }
  Step step;
  step.inputs_ = held_;
  step.on_host_.resize(held_.size());
  for (size_t i = 0; i < held_.size(); ++i) {
    const ValueInfo& input = info_.inputs[i];
    if (!holds(i) && !given.contains(input.name)) refuse_missing_input(input);
    if (held_[i] && is_fed(i)) continue;
    const Array array = holds(i) ? first_value(input, given) : given.at(input.name);
    if (!held_[i]) step.inputs_[i] = engine_.upload(array);
    step.on_host_[i] = array;
  }
  step.overridden_ = overridden_;
  for (const std::string& name : overridden_by(info_, given)) {
    step.overridden_.push_back(name);
    step.inputs_.push_back(engine_.upload(given.at(name)));
    step.on_host_.emplace_back(given.at(name));
  }
  advance(step);
  return step;
}

void StreamRunner::advance(Step& step) {
  if (step.run_) return model_.advance(*step.run_);
  const auto contents = [&](size_t i) {
    if (const std::optional<Array>& array = step.on_host_[i]) return *array;
    throw HeldInputNeeded{i};
  };
  onnx::Arguments arguments{
      .contents = contents, .carried = carried_, .overridden = step.overridden_};
  for (size_t i = 0; i < step.inputs_.size(); ++i) {
    const StoredValue& input = *step.inputs_[i];
    check_input(input_at(model_.info(), arguments, i), input.dtype(), input.shape());
    arguments.shapes.push_back(input.shape());
  }
  try {
    step.run_ = model_.start(step.inputs_, arguments);
  } catch (const HeldInputNeeded& needed) {
    step.awaited_input_ = needed.input;
  }
}

std::vector<Stored> StreamRunner::results(const Step& step) const {
  std::vector<Stored> results;
  for (size_t i = 0; i < info_.outputs.size(); ++i) {
    if (!is_carried(i)) results.push_back(step.run_.value().outputs()[i]);
  }
  return results;
}

const Stored& StreamRunner::witness(const Step& step) {
  return buffer_of(step.run_.value().outputs().at(0));
}

void StreamRunner::commit(const Step& step) {
  for (size_t i = 0; i < held_.size(); ++i) {
    if (holds(i)) held_[i] = step.inputs_[i];
  }
  copied_bytes_ = 0;
  for (const auto& [input, output] : carried_) {
    held_[input] = step.run_.value().outputs()[output];
    if (!held_[input]->is_prefix()) copied_bytes_ += bytes_of(*held_[input]);
  }
}

NamedArrays StreamRunner::state() const {
  NamedArrays arrays = initial_;
  for (size_t i = 0; i < held_.size(); ++i) {
    if (!held_[i]) continue;
    arrays[info_.inputs[i].name] = part_of(engine_.download(buffer_of(held_[i])), held_[i]);
  }
  return arrays;
}

}  // namespace weft::api
