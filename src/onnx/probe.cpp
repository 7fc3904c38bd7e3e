#include "onnx/probe.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "model/inputs.h"

namespace weft::onnx {
namespace {

/// What stands in for every rank and every size that is not declared.
struct Guess {
  size_t rank;
  int64_t size;
};

/// A dynamic axis often has to match a static one, as in a matmul, so those are guessed too.
std::vector<Guess> guesses_for(const Model& model) {
  std::set<int64_t> sizes{1, 2};
  std::vector<size_t> ranks{0};
  for (const ValueInfo& input : model.info().inputs) {
    if (!input.shape) {
      ranks = {4, 3, 2, 1, 0, 5};
      continue;
    }
    for (const AxisInfo& axis : *input.shape) sizes.insert(axis.size.value_or(1));
  }
  for (const proto::Tensor& tensor : model.graph().initializers) {
    sizes.insert(tensor.shape.begin(), tensor.shape.end());
  }
  sizes.erase(0);
  std::vector<Guess> guesses;
  for (const int64_t size : sizes) {
    for (const size_t rank : ranks) guesses.push_back({rank, size});
  }
  return guesses;
}

model::Arguments guessed_arguments(const ModelInfo& info, const Guess& guess) {
  model::Arguments arguments;
  for (const ValueInfo& input : info.inputs) {
    Shape& shape = arguments.shapes.emplace_back();
    for (const AxisInfo& axis : input.shape.value_or(std::vector<AxisInfo>(guess.rank))) {
      shape.push_back(axis.size.value_or(guess.size));
    }
  }
  arguments.contents.resize(info.inputs.size());
  return arguments;
}

/// Imports the first stage, with ones for any input whose elements decide the graph.
void import_with_ones(Model& model, model::Arguments& arguments, bool has_compute) {
  constexpr size_t kMostOnes = 4096;
  while (true) {
    auto shape_class = model::ShapeClass::exactly(arguments.shapes);
    const auto built = model.build({nullptr, arguments, shape_class, has_compute});
    const auto* needed = std::get_if<model::ContentsNeeded>(&built);
    if (needed == nullptr) return;
    const Shape& shape = arguments.shapes[needed->input];
    const size_t count = byte_count(DType::U8, shape).value_or(SIZE_MAX);
    if (count > kMostOnes) return;
    arguments.contents[needed->input] = Array(shape, std::vector<uint8_t>(count, 1))
                                            .astype(model.info().inputs[needed->input].dtype);
  }
}

}  // namespace

std::optional<Error> find_refusal(Model& model, bool has_compute) {
  const ModelInfo& info = model.info();
  if (!info.unsupported.empty()) {
    return Error(ErrorKind::Unsupported, "Weft lacks " + join(info.unsupported, ", "));
  }
  const bool is_static = std::ranges::all_of(
      info.inputs, [](const ValueInfo& input) { return model::static_shape(input).has_value(); });
  std::optional<Error> refusal;
  std::optional<Error> last_error;
  bool is_always_invalid = true;  // As for an input that the op does not take.
  for (const Guess& guess : guesses_for(model)) {
    model::Arguments arguments = guessed_arguments(info, guess);
    try {
      import_with_ones(model, arguments, has_compute);
      return std::nullopt;
    } catch (const Error& error) {
      const bool has_ones = std::ranges::any_of(arguments.contents,
                                                [](const auto& each) { return each.has_value(); });
      if (error.kind() == ErrorKind::Unsupported || (is_static && !has_ones)) refusal = error;
      is_always_invalid = is_always_invalid && error.kind() == ErrorKind::InvalidFile && !has_ones;
      last_error = error;
    }
    if (is_static) break;
  }
  return is_always_invalid ? last_error : refusal;
}

}  // namespace weft::onnx
