#include "onnx/continuation.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ops/ops.h"
#include "onnx/sequence.h"

namespace weft::onnx {
namespace {

using model::Handover;
using model::Parameter;

constexpr int64_t kMaxNumbers = 64;
constexpr size_t kMaxCounters = 8;  // In one value that a loop carries.

/// Calls `visit` with each value and, if the last loop trip changed it, with its previous value.
template <typename Visit>
void for_each_value(std::vector<Frame>& frames, const Visit& visit) {
  for (Frame& frame : frames) {
    for (auto& [name, value] : frame.values) visit(value, Value());
    for (ReplayLog::Entry& entry : frame.replay_log.entries) {
      const Values previous = std::exchange(entry.previous, {});
      for (size_t i = 0; i < entry.values.size(); ++i) {
        const bool changed = i < previous.size() && previous[i] != entry.values[i];
        visit(entry.values[i], changed ? previous[i] : Value());
      }
    }
    frame.replay_log.next = 0;
  }
}

bool are_counters(const Elements& elements) {
  return elements.size() <= kMaxCounters && std::ranges::all_of(elements, [](const Element& e) {
           return is_integer(e.dtype()) &&
                  Interval{0, model::kLargestSymbol}.contains(e.dim().bounds());
         });
}

bool is_front_of_input(const Value& chunk) {
  return chunk->op() == Op::Slice && chunk->input()->op() == Op::Input &&
         chunk == ops::narrow(chunk->input(), 0, 0, chunk->dim(0));
}

/// Turns the values that are live at a graph break into constants and parameters of the next stage.
class LiveValuePacker {
 public:
  LiveValuePacker(Value read, ConstantFolder& constant_folder, const model::ShapeClass& shape_class,
                  Values& outputs)
      : read_(std::move(read)),
        constant_folder_(constant_folder),
        class_(shape_class),
        outputs_(outputs) {}

  Value pack(const Value& value, const Value& previous) {
    if (!is_tensor(value)) return sequence(value, previous);
    if (value == read_) return read(value);
    const Elements* known = constant_folder_.known(value);
    if (previous) {
      return known && are_counters(*known) ? numbers(value, *known, true) : tensor(value, previous);
    }
    if (known && std::ranges::none_of(*known, &Element::is_symbolic)) {
      return value->known_at_load() ? value : constant_folder_.constant(value, *known);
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
    Values chunks = value->inputs();
    for (size_t i = 0; i < chunks.size(); ++i) {
      const bool was_there = previous && !is_tensor(previous) && i < previous->inputs().size();
      chunks[i] = !previous && is_front_of_input(chunks[i])
                      ? front(chunks[i])
                      : tensor(chunks[i], was_there ? previous->input(i) : chunks[i]);
    }
    return ir::with_inputs(value, std::move(chunks));
  }

  /// The used rows of a loop's buffer cross a break in the body as that buffer and their count, so
  /// that they are not copied, and the loop can still append in place.
  Value front(const Value& chunk) {
    const Dim& rows = chunk->dim(0);
    const Value buffer = tensor(chunk->input(), chunk->input());
    const Value count = numbers(ir::full({}, rows, DType::I64), {Element(rows, DType::I64)}, false);
    return ir::Node::make(Op::Slice, chunk->dtype(), {}, {buffer, count});
  }

  Value tensor(const Value& value, const Value& previous) {
    Parameter parameter{Parameter::Kind::Tensor, value->dtype()};
    for (int axis = 0; axis < value->rank(); ++axis) {
      const Dim& size = value->dim(axis);
      const bool varies = previous->rank() != value->rank() || previous->dim(axis) != size;
      parameter.sizes.push_back(extent(size, varies));
    }
    return add(value, std::move(parameter), on_device(value));
  }

  Value numbers(const Value& value, const Elements& elements, bool varies) {
    Parameter parameter{Parameter::Kind::Numbers, value->dtype(), evaluate(value->shape(), {})};
    Handover::Origin origin;
    for (const Element& element : elements) {
      const Dim& number = origin.sizes.emplace_back(element.dim());
      const bool counts = varies || class_.depends_on_counter(number);
      parameter.sizes.push_back(extent(number, varies));
      parameter.sizes.back().role =
          counts ? model::StageSize::Role::Counter : model::StageSize::Role::Number;
    }
    return add(value, std::move(parameter), std::move(origin));
  }

  Value read(const Value& value) {
    Parameter parameter{Parameter::Kind::Read, value->dtype()};
    for (const Dim& size : value->shape()) parameter.shape.push_back(decide_value(size));
    const int64_t count = std::min(decide_value(value->element_count()), kMaxNumbers);
    for (int64_t i = 0; i < count; ++i) {
      parameter.sizes.push_back({.id = -1 - i, .role = model::StageSize::Role::Number});
    }
    return add(value, std::move(parameter), on_device(value));
  }

  Handover::Origin on_device(const Value& value) {
    if (value->op() == Op::Input)
      return {.input = value->attributes().index, .sizes = value->shape()};
    const size_t output = std::ranges::find(outputs_, value) - outputs_.begin();
    if (output == outputs_.size()) outputs_.push_back(value);
    return {.output = output, .sizes = value->shape()};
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
  ConstantFolder& constant_folder_;
  const model::ShapeClass& class_;
  Values& outputs_;
  Dims sizes_;  // Indexed by StageSize::id.
  // These three have an entry for each parameter.
  Values packed_;
  std::vector<Parameter> parameters_;
  std::vector<Handover::Origin> origins_;
};

Value value_of_numbers(const Parameter& parameter, const Dims& numbers) {
  if (numbers.empty()) return ir::full(to_dims(parameter.shape), 0, parameter.dtype);
  Values pieces;
  for (const Dim& number : numbers) pieces.push_back(ir::full({1}, number, parameter.dtype));
  return ir::reshape(ir::concat(std::move(pieces), 0), to_dims(parameter.shape));
}

}  // namespace

std::vector<ir::Donation> hand_over(GraphBreak graph_break, ConstantFolder& constant_folder,
                                    const model::ShapeClass& shape_class, model::Stage& stage) {
  Values& outputs = stage.graph.outputs;
  LiveValuePacker packer(graph_break.read, constant_folder, shape_class, outputs);
  for_each_value(graph_break.frames, [&](Value& value, const Value& previous) {
    value = packer.pack(value, previous);
  });
  Handover& handover = stage.next.emplace(packer.finish(std::move(graph_break.frames)));
  handover.trips = graph_break.trips;
  ensure(!graph_break.read || std::ranges::count(handover.to->parameters, Parameter::Kind::Read,
                                                 &Parameter::kind) == 1,
         "the value to read back is not among those that are alive");
  std::vector<ir::Donation> overwritable;
  for (const Value& buffer : graph_break.buffers) {
    if (buffer->op() != Op::Update || buffer->input()->op() != Op::Input) continue;
    const int64_t input = buffer->input()->attributes().index;
    if (std::ranges::count(handover.origins, input, &Handover::Origin::input) != 0) continue;
    const size_t output = std::ranges::find(outputs, buffer) - outputs.begin();
    overwritable.push_back({input, output});
  }
  return overwritable;
}

std::vector<Frame> resume(const Continuation& from, const model::Arguments& arguments,
                          model::ShapeClass& shape_class, Weights& weights) {
  Values values;
  int64_t tensors = 0;
  for (size_t i = 0; i < from.parameters.size(); ++i) {
    const Parameter& parameter = from.parameters[i];
    const Dims& row = shape_class.shapes()[i];
    if (parameter.kind == Parameter::Kind::Tensor) {
      values.push_back(ir::input(tensors++, parameter.dtype, row));
    } else if (row.size() == parameter.sizes.size()) {
      values.push_back(value_of_numbers(parameter, row));
    } else {
      shape_class.specialise_on(i, arguments.contents.at(i).value());
      values.push_back(weights.constant(shape_class.specialised_contents().at(i)));
    }
  }
  std::vector<Frame> frames = from.frames;
  const auto argument = [&](const Value& value) {
    return value->op() == Op::Input ? values[value->attributes().index] : value;
  };
  const auto unpacked = [&](const Value& chunk) {
    if (chunk->op() != Op::Slice) return argument(chunk);
    const Dim& rows = shape_class.shapes()[chunk->input(1)->attributes().index].front();
    return ops::narrow(argument(chunk->input(0)), 0, 0, rows);
  };
  for_each_value(frames, [&](Value& value, const Value&) {
    Values chunks = value->inputs();
    for (Value& chunk : chunks) chunk = is_tensor(value) ? chunk : unpacked(chunk);
    value = is_tensor(value) ? argument(value) : ir::with_inputs(value, std::move(chunks));
  });
  return frames;
}

Shape Continuation::numbers_in(const Array& read) const {
  if (read.size() > kMaxNumbers) return {};
  Shape numbers;
  for (int64_t i = 0; i < read.size(); ++i) {
    const Element element(element_of(read, i));
    if (!element.is_whole()) return {};
    numbers.push_back(element.scalar().as_int());
  }
  return numbers;
}

}  // namespace weft::onnx
