#include "provider/kernel.h"

#include "model/run.h"
#include "provider/cache_update.h"
#include "provider/graph_reader.h"

namespace weft::provider {
namespace {

std::vector<ir::Donation> state_of(const model::Source& source) {
  const auto position = [](const std::vector<ValueInfo>& values, const std::string& name) {
    return std::ranges::find(values, name, &ValueInfo::name) - values.begin();
  };
  std::vector<ir::Donation> pairs;
  for (const model::State& state : source.state()) {
    pairs.push_back({position(source.info().inputs, state.input),
                     static_cast<size_t>(position(source.info().outputs, state.output))});
  }
  return pairs;
}

TensorView output_of(OrtKernelContext* context, size_t position, const Shape& shape) {
  return TensorView(
      get<OrtValue*>(api().KernelContext_GetOutput, context, position, shape.data(), shape.size()));
}

}  // namespace

Kernel::Kernel(const OrtGraph* graph, const OrtNode* fused, EnginePtr engine, Precision precision,
               DeviceMemory& memory, const OrtLogger* logger)
    : OrtNodeComputeInfo{ORT_API_VERSION},
      engine_(std::move(engine)),
      memory_(memory),
      logger_(logger) {
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) noexcept {
    *state = nullptr;
    return OrtStatusPtr{};
  };
  Compute = [](OrtNodeComputeInfo* base, void*, OrtKernelContext* context) noexcept {
    return guarded([&] { static_cast<Kernel*>(base)->compute(context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) noexcept {};

  const Nodes nodes = nodes_of(graph);
  std::set<std::string_view> constants;
  for (const OrtNode* node : nodes) {
    for (const OrtValueInfo* value : values_read_by(node)) {
      if (is_constant(value)) constants.insert(value_name(value));
    }
  }
  ValueInfos inputs;
  for (size_t position = 0; const OrtValueInfo* value : inputs_of(fused)) {
    if (!constants.contains(value_name(value))) {
      inputs.push_back(value);
      positions_.push_back(position);
    }
    ++position;
  }
  auto source =
      GraphReader(graph, GraphReader::Weights::Copy).read(nodes, inputs, outputs_of(fused), "Weft");
  state_ = state_of(*source);
  runner_ = std::make_unique<model::Runner>(std::move(source), *engine_,
                                            engine::PrepareOptions{.precision = precision});
  runner_->prepare_if_static();
}

void Kernel::compute(OrtKernelContext* context) {
  std::vector<TensorView> views;
  std::vector<StoredTensor> inputs;
  std::vector<model::RunValue> values;
  for (const size_t position : positions_) {
    views.emplace_back(get<const OrtValue*>(api().KernelContext_GetInput, context, position));
    // What the CPU provider has computed arrives on the host.
    inputs.push_back(memory_.read(views.back(), engine_));
    values.push_back(memory_.value_on(engine_, inputs.back()));
  }
  // A cache that comes from the host each time would gain nothing from spare capacity.
  model::Arguments arguments;
  std::ranges::copy_if(state_, std::back_inserter(arguments.carried), [&](const auto& pair) {
    const auto held = memory_.lock();
    return inputs[pair.input].storage->is_result;
  });

  CacheUpdate caches(memory_, *engine_, inputs);
  const auto admit_caches = [&](const model::CompiledStage& compiled, const model::Arguments& given,
                                std::span<const model::RunValue> pasts) {
    const model::Stage& stage = compiled.stage;
    if (stage.next || stage.caches.empty()) return;
    const SymbolValues sizes = stage.shape_class.match(given).value();
    for (const model::Cache& cache : stage.caches) {
      const auto [input, output] = cache.carried;
      Shape shape = pasts[input].shape;
      shape[cache.axis] = cache.length.evaluate(sizes);
      caches.admit(cache, pasts[input],
                   output_of(context, output, shape).data == views[input].data);
    }
  };
  const std::vector<model::RunValue> outputs =
      model::Run(*runner_, std::move(values), std::move(arguments), model::Placement::Device,
                 {.on_stage = admit_caches})
          .wait();

  std::vector<DeviceMemory::Write> writes;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const model::RunValue& value = outputs[i];
    std::shared_ptr<Storage> storage = caches.extend(i, value);
    if (!storage) storage = std::make_shared<Storage>(Storage{engine_, value, /*is_result=*/true});
    const TensorView output = output_of(context, i, value.shape);
    // No later read would report the failure of a run whose results are empty.
    if (output.size == 0) engine_->confirm(value.device);
    writes.push_back({output, {std::move(storage), value.shape}});
  }
  memory_.write(writes);
  if (caches.in_place() + caches.copied() == 0) return;
  log(logger_, ORT_LOGGING_LEVEL_VERBOSE,
      fmt::format("Weft updated {} caches in place, and copied {}", caches.in_place(),
                  caches.copied()));
}

}  // namespace weft::provider
