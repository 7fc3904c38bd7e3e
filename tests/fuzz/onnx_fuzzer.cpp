// Reads an ONNX model, imports its first stages, and compiles and evaluates those that are small.
// Any failure but an Error that blames the file is a finding. It needs no corpus: the mutator
// starts from the sample models.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <unordered_set>

#include "base/math.h"
#include "compiler/compile.h"
#include "graph/reference/evaluate.h"
#include "onnx/model.h"
#include "onnx/reader.h"
#include "onnx_mutator.h"
#include "support/onnx_samples.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

constexpr onnx::Limits kFuzzingLimits{.nodes = 300, .host_elements = 1 << 14};
constexpr int kStagesToFollow = 4;
constexpr size_t kSmallGraph = 150;    // Nodes.
constexpr int64_t kSmallTensor = 512;  // Elements.

std::string text_of(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

const std::string& sample(unsigned seed) {
  static const std::vector<std::string> kSamples = [] {
    std::vector<std::string> samples{read_file(WEFT_SOURCE_DIR "/examples/digits/digits.onnx")};
    for (const OnnxBuilder& model : sample_models()) samples.push_back(text_of(model.bytes()));
    return samples;
  }();
  return kSamples[seed % kSamples.size()];
}

/// Every external file is 64 zeros.
Array read_zeros(const onnx::ExternalTensor& tensor) {
  static constexpr std::byte kZeros[64]{};
  const FileBytes file{kZeros};
  onnx::check_file(tensor, file.bytes, file.bytes.size());
  return file.array(tensor.dtype, tensor.shape, file.bytes.subspan(tensor.offset, tensor.length));
}

/// The file's size chooses the dynamic sizes.
Shape shape_for(const ValueInfo& input, size_t file_size) {
  constexpr int64_t kSizes[] = {2, 3, 4, 5, 0, 1, 20, 2};
  Shape shape;
  for (const AxisInfo& axis : input.shape.value_or(std::vector<AxisInfo>(1))) {
    const uint64_t choice = hash_text(axis.name) + file_size;
    shape.push_back(axis.size.value_or(kSizes[choice % std::size(kSizes)]));
  }
  return shape;
}

bool is_small(const Shape& shape) {
  double count = 1;
  for (const int64_t extent : shape) count *= static_cast<double>(std::max<int64_t>(extent, 1));
  return count <= kSmallTensor;
}

Array array_for(const ValueInfo& input, const Shape& shape) {
  if (!is_small(shape)) throw Error(ErrorKind::InvalidArgument, "model: too large to make up");
  std::vector<int> values(decide_value(product(to_dims(shape))));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int>((i + 1) % 2);
  return Array(shape, values).astype(input.dtype);
}

/// Compiling takes far longer than all else, so only one graph in a few gets it, and only once.
void perhaps_compile(const ir::Graph& graph) {
  constexpr uint64_t kOneIn = 5;
  static std::unordered_set<uint64_t> seen;
  uint64_t hash = 0;
  for (const ir::Value& output : graph.outputs) hash = hash_combine(hash, output->hash());
  if (hash % kOneIn == 0 && seen.insert(hash).second) compiler::compile(graph, Target{});
}

void run_stages(onnx::Model& file, size_t file_size) {
  const std::vector<ValueInfo>& declared = file.info().inputs;
  model::Arguments arguments;
  for (const ValueInfo& input : declared) arguments.shapes.push_back(shape_for(input, file_size));
  arguments.contents.resize(declared.size());
  auto built = model::build_stage(file, arguments);
  while (const auto* needed = std::get_if<model::ContentsNeeded>(&built)) {
    arguments.contents[needed->input] =
        array_for(declared[needed->input], arguments.shapes[needed->input]);
    built = model::build_stage(file, arguments);
  }
  std::vector<Array> inputs;
  for (int count = 0; count < kStagesToFollow; ++count) {
    const auto& stage = std::get<model::Stage>(built);
    const SymbolValues sizes = stage.shape_class.match(arguments).value();
    const ir::Values nodes = ir::topological_order(stage.graph.outputs);
    if (nodes.size() > kSmallGraph) return;
    perhaps_compile(stage.graph);
    const auto is_cheap = [&](const ir::Value& x) { return is_small(evaluate(x->shape(), sizes)); };
    if (stage.is_random || !std::ranges::all_of(nodes, is_cheap)) return;

    for (size_t i = 0; count == 0 && i < declared.size(); ++i) {
      inputs.push_back(array_for(declared[i], arguments.shapes[i]));
    }
    const std::vector<Array> outputs =
        reference::evaluate(stage.graph.outputs, inputs, file.weights(), sizes);
    if (!stage.next) return;
    const std::shared_ptr<const model::Continuation> next = stage.next->to;
    std::vector<Array> tensors;
    arguments = {};
    arguments.contents.resize(next->parameters.size());
    for (size_t i = 0; i < next->parameters.size(); ++i) {
      const auto& [input, output, numbers] = stage.next->origins[i];
      if (!input && !output) {
        arguments.shapes.push_back(evaluate(numbers, sizes));
        continue;
      }
      const Array& array = input ? inputs.at(*input) : outputs.at(*output);
      const bool is_read = next->parameters[i].kind == model::Parameter::Kind::Read;
      arguments.shapes.push_back(is_read ? next->numbers_in(array) : array.shape());
      if (is_read) {
        arguments.contents[i] = array;
      } else {
        tensors.push_back(array);
      }
    }
    inputs = std::move(tensors);
    built = model::build_stage(file, arguments, {.from = next.get()});
  }
}

template <typename Action>
void expect_no_fault(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    const ErrorKind kind = error.kind();
    const bool blames_file = kind == ErrorKind::InvalidFile || kind == ErrorKind::InvalidArgument ||
                             kind == ErrorKind::Unsupported;
    if (!blames_file) throw;
  }
}

size_t write_if_it_fits(const std::string& model, uint8_t* data, size_t room) {
  if (model.size() > room) return 0;
  std::ranges::copy(model, data);
  return model.size();
}

std::string_view view_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer finds these by name.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto bytes = std::as_bytes(std::span(data, size));
  expect_no_fault([&] { onnx::read_lone_tensor({{bytes}, read_zeros}); });
  expect_no_fault([&] {
    onnx::Model file({{bytes}, read_zeros}, "model");
    file.limits() = kFuzzingLimits;
    file.variables();
    for (const ValueInfo& output : file.info().outputs) output.type();
    run_stages(file, size);
  });
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  const unsigned way = seed % 16;
  if (way == 0) return LLVMFuzzerMutate(data, size, room);
  const std::string_view model = view_of(data, way == 1 ? 0 : size);
  return write_if_it_fits(mutated_model(model, sample(seed / 16), seed), data, room);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size,
                                            const uint8_t* second, size_t second_size,
                                            uint8_t* data, size_t room, unsigned seed) {
  return write_if_it_fits(
      mutated_model(view_of(first, first_size), view_of(second, second_size), seed), data, room);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace weft::testing
