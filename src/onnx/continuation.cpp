#include "onnx/continuation.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ir/primitives.h"
#include "onnx/sequence.h"

namespace weft::onnx {
namespace {

using ir::Value;
using model::Handover;
using model::Parameter;
using ParameterKind = Parameter::Kind;

constexpr int64_t kMostNumbers = 64;
constexpr size_t kMostCounters = 8;  // In one value that a loop carries.

/// Calls `visit` with each value, and with what it was a trip earlier if it has changed since.
template <typename Visit>
void for_each_value(std::vector<Frame>& frames, const Visit& visit) {
  for (Frame& frame : frames) {
    for (auto& [name, value] : frame.values) visit(value, Value());
    for (Journal::Entry& entry : frame.journal.entries) {
      const ir::Values previous = std::exchange(entry.previous, {});
      for (size_t i = 0; i < entry.values.size(); ++i) {
        const bool changed = i < previous.size() && previous[i] != entry.values[i];
        visit(entry.values[i], changed ? previous[i] : Value());
      }
    }
    frame.journal.next = 0;
  }
}

bool are_counters(const Elements& elements) {
  return elements.size() <= kMostCounters && std::ranges::all_of(elements, [](const Element& e) {
           return is_integer(e.dtype()) &&
                  Interval{0, model::kLargestSymbol}.contains(e.dim().bounds());
         });
}

/// Turns the values that are alive at a cut into constants and parameters.
class Packer {
 public:
  Packer(Value read, Folder& folder, const model::ShapeClass& shape_class, ir::Values& outputs)
      : read_(std::move(read)), folder_(folder), class_(shape_class), outputs_(outputs) {}

  Value pack(const Value& value, const Value& previous) {
    if (!is_tensor(value)) return sequence(value, previous);
    if (value == read_) return read(value);
    const Elements* known = folder_.known(value);
    if (previous) {
      return known && are_counters(*known) ? numbers(value, *known, true) : tensor(value, previous);
    }
    if (known && std::ranges::none_of(*known, &Element::is_symbolic)) {
      return value->known_at_load() ? value : folder_.constant(value, *known);
    }
    if (known && std::ranges::all_of(*known, &Element::is_whole)) {
      return numbers(value, *known, false);
    }
    return value->known_at_load() ? value : tensor(value, value);
  }

  Handover finish(std::vector<Frame> frames) {
    const auto to = std::make_shared<Continuation>();
    to->frames = std::move(frames);
    to->parameters = parameters_;
    return {to, std::move(origins_)};
  }

 private:
  model::StageSize extent(const Dim& size, bool varies) {
    if (size.constant() && !varies) return {.fixed = size.constant()};
    const int64_t id = std::ranges::find(sizes_, size) - sizes_.begin();
    if (id == std::ssize(sizes_)) sizes_.push_back(size);
    return {.id = id, .is_multiple_of_four = !size.constant() && size.divisible_by(4)};
  }

  Value sequence(const Value& value, const Value& previous) {
    ir::Values runs = value->inputs();
    for (size_t i = 0; i < runs.size(); ++i) {
      const bool was_there = previous && !is_tensor(previous) && i < previous->inputs().size();
      runs[i] = tensor(runs[i], was_there ? previous->input(i) : runs[i]);
    }
    return ir::with_inputs(value, std::move(runs));
  }

  Value tensor(const Value& value, const Value& previous) {
    Parameter parameter{ParameterKind::Tensor, value->dtype()};
    for (int axis = 0; axis < value->rank(); ++axis) {
      const Dim& size = value->dim(axis);
      const bool varies = previous->rank() != value->rank() || previous->dim(axis) != size;
      parameter.sizes.push_back(extent(size, varies));
    }
    return add(value, std::move(parameter), on_device(value));
  }

  Value numbers(const Value& value, const Elements& elements, bool varies) {
    Parameter parameter{ParameterKind::Numbers, value->dtype(), evaluate(value->shape(), {})};
    Handover::Origin origin;
    for (const Element& element : elements) {
      const Dim& number = origin.numbers.emplace_back(element.dim());
      const bool counts = varies || class_.depends_on_counter(number);
      parameter.sizes.push_back(extent(number, varies));
      parameter.sizes.back().role =
          counts ? model::StageSize::Role::Counter : model::StageSize::Role::Number;
    }
    return add(value, std::move(parameter), std::move(origin));
  }

  Value read(const Value& value) {
    Parameter parameter{ParameterKind::Read, value->dtype()};
    for (const Dim& size : value->shape()) parameter.shape.push_back(decide_value(size));
    const int64_t count = std::min(decide_value(value->element_count()), kMostNumbers);
    for (int64_t i = 0; i < count; ++i) {
      parameter.sizes.push_back({.id = -1 - i, .role = model::StageSize::Role::Number});
    }
    return add(value, std::move(parameter), on_device(value));
  }

  Handover::Origin on_device(const Value& value) {
    if (value->op() == ir::Op::Input) return {.input = value->attributes().index};
    const size_t output = std::ranges::find(outputs_, value) - outputs_.begin();
    if (output == outputs_.size()) outputs_.push_back(value);
    return {.output = output};
  }

  Value add(const Value& value, Parameter parameter, Handover::Origin origin) {
    size_t i = 0;
    while (i < packed_.size() && (packed_[i] != value || parameters_[i] != parameter)) ++i;
    if (i == packed_.size()) {
      packed_.push_back(value);
      parameters_.push_back(std::move(parameter));
      origins_.push_back(std::move(origin));
    }
    return ir::input(static_cast<int64_t>(i), value->dtype(), {});
  }

  Value read_;
  Folder& folder_;
  const model::ShapeClass& class_;
  ir::Values& outputs_;
  Dims sizes_;  // By the ids of extents.
  // One of each for every parameter.
  ir::Values packed_;
  std::vector<Parameter> parameters_;
  std::vector<Handover::Origin> origins_;
};

Value value_of_numbers(const Parameter& parameter, const Dims& numbers) {
  if (numbers.empty()) return ir::full(to_dims(parameter.shape), 0, parameter.dtype);
  ir::Values pieces;
  for (const Dim& number : numbers) pieces.push_back(ir::full({1}, number, parameter.dtype));
  return ir::reshape(ir::concat(std::move(pieces), 0), to_dims(parameter.shape));
}

}  // namespace

std::vector<ir::Donation> hand_over(Cut cut, Folder& folder, const model::ShapeClass& shape_class,
                                    model::Stage& stage) {
  ir::Values& outputs = stage.graph.outputs;
  Packer packer(cut.read, folder, shape_class, outputs);
  for_each_value(cut.frames, [&](Value& value, const Value& previous) {
    value = packer.pack(value, previous);
  });
  const Handover& handover = stage.next.emplace(packer.finish(std::move(cut.frames)));
  ensure(!cut.read || std::ranges::count(handover.to->parameters, ParameterKind::Read,
                                         &Parameter::kind) == 1,
         "the value to read back is not among those that are alive");
  std::vector<ir::Donation> overwritable;
  for (const Value& buffer : cut.buffers) {
    if (buffer->op() != ir::Op::Update || buffer->input()->op() != ir::Op::Input) continue;
    const int64_t input = buffer->input()->attributes().index;
    if (std::ranges::count(handover.origins, input, &Handover::Origin::input) != 0) continue;
    const size_t output = std::ranges::find(outputs, buffer) - outputs.begin();
    overwritable.push_back({input, output});
  }
  return overwritable;
}

std::vector<Frame> resume(const Continuation& from, const model::Arguments& arguments,
                          model::ShapeClass& shape_class, Weights& weights) {
  ir::Values values;
  int64_t tensors = 0;
  for (size_t i = 0; i < from.parameters.size(); ++i) {
    const Parameter& parameter = from.parameters[i];
    const Dims& row = shape_class.shapes()[i];
    if (parameter.kind == ParameterKind::Tensor) {
      values.push_back(ir::input(tensors++, parameter.dtype, row));
    } else if (row.size() == parameter.sizes.size()) {
      values.push_back(value_of_numbers(parameter, row));
    } else {
      shape_class.pin_contents(i, arguments.contents.at(i).value());
      values.push_back(weights.constant(shape_class.pinned_contents().at(i)));
    }
  }
  std::vector<Frame> frames = from.frames;
  const auto argument = [&](const Value& value) {
    return value->op() == ir::Op::Input ? values[value->attributes().index] : value;
  };
  for_each_value(frames, [&](Value& value, const Value&) {
    ir::Values runs = value->inputs();
    std::ranges::transform(runs, runs.begin(), argument);
    value = is_tensor(value) ? argument(value) : ir::with_inputs(value, std::move(runs));
  });
  return frames;
}

Shape Continuation::numbers_in(const Array& read) const {
  if (read.size() > kMostNumbers) return {};
  Shape numbers;
  for (int64_t i = 0; i < read.size(); ++i) {
    const Element element(element_of(read, i));
    if (!element.is_whole()) return {};
    numbers.push_back(element.scalar().as_int());
  }
  return numbers;
}

}  // namespace weft::onnx
