#include "llm/source.h"

#include "base/error_context.h"
#include "base/math.h"
#include "llm/decoder.h"
#include "model/inputs.h"

namespace weft::llm {
namespace {

/// The classes of a step's tokens, whether those are of one sequence or of several.
constexpr Interval kRowClasses[] = {{1, 1}, {2, 16}, {17, 64}, {65, kChunkTokens}};

ValueInfo fixed_value(std::string name, const ir::Node& like) {
  std::vector<AxisInfo> axes;
  for (const Dim& extent : like.shape()) axes.push_back({extent.constant()});
  return {std::move(name), like.dtype(), axes};
}

}  // namespace

Source::Source(Checkpoint checkpoint, const Capacity& capacity, std::string quantize,
               bool has_compute)
    : checkpoint_(std::move(checkpoint)),
      capacity_(capacity),
      weights_(checkpoint_, std::move(quantize)) {
  // The smallest step tells which states there are.
  Step step(capacity, model::ShapeClass::exactly(input_shapes(1, 1)).shapes(), has_compute);
  with_context(name(), [&] {
    vocabulary_ = width_of(decoder_logits(checkpoint_.config, weights_, step));
    weights_.check_all_used();
  });
  is_recurrent_ = step.is_recurrent();
  for (const char* input : {"tokens", "sequences", "pages", "last_tokens", "scored"}) {
    info_.inputs.push_back({input, DType::I32});
  }
  info_.outputs.push_back({"logits"});
  for (size_t i = 0; const Value& state : step.states()) {
    info_.inputs.push_back(fixed_value(fmt::format("state{}", i), *state));
    info_.outputs.push_back(fixed_value(fmt::format("next_state{}", i++), *state));
  }
}

std::vector<model::State> Source::state() const {
  std::vector<model::State> states;
  for (size_t i = 1; i < info_.outputs.size(); ++i) {
    states.push_back({info_.outputs[i].name, info_.inputs[StepInputs + i - 1].name});
  }
  return states;
}

std::vector<Shape> Source::input_shapes(int64_t sequences, int64_t length) const {
  std::vector<Shape> shapes{
      {sequences, length}, {sequences, 2}, {sequences, kPagesPerBlock}, {capacity_.slots}, {1}};
  for (size_t i = StepInputs; i < info_.inputs.size(); ++i) {
    shapes.push_back(model::static_shape(info_.inputs[i]).value());
  }
  return shapes;
}

std::vector<model::Arguments> Source::examples() const {
  std::vector<model::Arguments> all;
  for (const Interval& rows : kRowClasses) {
    if (rows.min <= capacity_.context) all.push_back({input_shapes(1, rows.min)});
    if (rows.min > 1 && rows.min <= capacity_.slots) all.push_back({input_shapes(rows.min, 1)});
  }
  return all;
}

model::ShapeClass Source::class_around(const model::Arguments& arguments) const {
  constexpr int64_t kTypicalKeys = 4096;
  std::vector<Dims> shapes = model::ShapeClass::exactly(arguments.shapes).shapes();
  SymbolValues example;
  const auto symbol = [&](const std::string& name, int64_t value, Interval bounds,
                          int64_t typical) {
    example[name] = value;
    return bounds.min == bounds.max ? Dim(value)
                                    : Dim::size(name, bounds, std::min(typical, bounds.max));
  };
  const auto rows = [&](const std::string& name, int64_t value, int64_t most) {
    const Interval& own =
        *std::ranges::find_if(kRowClasses, [&](const Interval& each) { return value <= each.max; });
    return symbol(name, value, {own.min, std::min(own.max, most)}, own.max);
  };
  const Shape& tokens = arguments.shapes[TokensInput];
  shapes[TokensInput] = {rows("sequences", tokens[0], capacity_.slots),
                         rows("length", tokens[1], capacity_.context)};
  shapes[SequencesInput][0] = shapes[PagesInput][0] = shapes[TokensInput][0];
  constexpr int64_t kBlockTokens = kPagesPerBlock * kPageTokens;
  shapes[PagesInput][1] =
      symbol("blocks", arguments.shapes[PagesInput][1] / kPagesPerBlock,
             {1, ceil_div(capacity_.context, kBlockTokens)}, kTypicalKeys / kBlockTokens) *
      kPagesPerBlock;
  if (arguments.shapes[ScoredInput][0] > 1) shapes[ScoredInput][0] = shapes[TokensInput][1];
  return model::ShapeClass::of(std::move(shapes), std::move(example));
}

model::OrNeeded<model::Stage> Source::build(const model::Request& request) {
  Step step(capacity_, request.shape_class.shapes(), request.has_compute);
  model::Stage stage;
  stage.graph.outputs = {decoder_logits(checkpoint_.config, weights_, step)};
  stage.graph.outputs.insert(stage.graph.outputs.end(), step.states().begin(), step.states().end());
  return stage;
}

}  // namespace weft::llm
