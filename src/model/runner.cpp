#include "model/runner.h"

#include "base/stop.h"
#include "model/inputs.h"

namespace weft::model {

Runner::Runner(std::unique_ptr<Source> source, engine::Engine& engine,
               engine::PrepareOptions options, SizeRanges size_ranges)
    : source_(std::move(source)),
      engine_(engine),
      options_(std::move(options)),
      size_ranges_(std::move(size_ranges)),
      module_(engine.make_module()) {
  source_->check_supported();
  if (!info().opset_warning.empty()) engine.warn(source_->name() + ": " + info().opset_warning);
  if (options_.precision != Precision::F32 && engine.info().kind == DeviceKind::Reference) {
    fail(ErrorKind::Unsupported, "the cpu device is the exact reference, and has no precision f16");
  }
}

engine::PrepareOptions Runner::prepare_options() const {
  engine::PrepareOptions options = options_;
  options.winners = engine_.winners();
  options.lookup_tables = source_->lookup_tables();
  return options;
}

ModelStatistics Runner::statistics() {
  const Lock held = lock();
  return {
      .dispatches = last_run_.dispatches,
      .programs = module_->program_count(),
      .peak_bytes = engine_.memory().peak_bytes(),
      .weight_bytes = last_run_.weight_bytes,
      .live_activation_bytes = last_run_.live_bytes,
      .tuned_decisions = last_run_.tuned_decisions,
  };
}

void Runner::prepare_if_static() {
  Arguments arguments;
  for (const ValueInfo& input : info().inputs) {
    const std::optional<Shape> shape = static_shape(input);
    if (!shape) return;
    arguments.shapes.push_back(*shape);
  }
  prepare(arguments);
}

void Runner::prepare(const Arguments& arguments) {
  const Lock held = lock();
  try {
    match(nullptr, arguments);  // A graph that needs an input's contents waits for the first run.
  } catch (const TooLarge& error) {
    refuse(error, arguments.shapes);
  }
}

Runner::Lock Runner::lock() {
  engine_.check_process();
  return lock_or_stop(mutex_);
}

OrNeeded<Stage> Runner::build(const Continuation* from, const Arguments& arguments, Sizes sizes) {
  return build_stage(*source_, arguments, {from, sizes, engine_.target().has_compute, varying_});
}

void Runner::forget_stages() {
  first_stages_.clear();
  later_stages_.clear();
  pinned_.clear();
}

void Runner::assign_variables(const NamedArrays& values) {
  forget_stages();
  resizer_ = {};
  module_ = engine_.make_module();
  source_->assign_variables(values);
}

void Runner::refuse(const TooLarge& error, std::span<const Shape> inputs) const {
  const size_t input = std::ranges::find(inputs, error.shape) - inputs.begin();
  const std::string_view name =
      error.node.empty() && input < std::min(inputs.size(), info().inputs.size())
          ? info().inputs[input].name
          : source_->find_tensor(error.shape, error.node);
  if (name.empty()) throw with_subject(source_->name(), error);
  throw with_subject(fmt::format("{}: tensor '{}'", source_->name(), name), error);
}

OrNeeded<Runner::Match> Runner::match(const std::shared_ptr<const Continuation>& from,
                                      const Arguments& arguments, Sizes kind) {
  check_stop();
  std::optional<SymbolValues> sizes;
  const auto fits = [&](const CompiledStagePtr& known) {
    if (known->sizes != kind || known->carried != arguments.carried) return false;
    if (known->from != from && !(from && known->from && known->from->equals(*from))) return false;
    sizes = known->stage.shape_class.match(arguments);
    return sizes.has_value();
  };
  LruCache<CompiledStagePtr>& stages = from ? later_stages_ : first_stages_;
  CompiledStagePtr compiled;
  if (const CompiledStagePtr* recent = stages.find(fits)) {
    compiled = *recent;
  } else if (const auto pinned = std::ranges::find_if(pinned_, fits); pinned != pinned_.end()) {
    compiled = stages.add(*pinned);
  } else {
    // An input such as Slice's `starts` is a constant of the graph, until it changes.
    for (const CompiledStagePtr& known : first_stages_) {
      if (!from) known->stage.shape_class.find_varying(arguments, varying_);
    }
    if (options_.on_progress) options_.on_progress({.stage = "reading the graph"});
    OrNeeded<Stage> built = build(from.get(), arguments, kind);
    if (const auto* needed = std::get_if<ContentsNeeded>(&built)) return *needed;
    auto& stage = std::get<Stage>(built);
    const ir::Graph graph = std::exchange(stage.graph, {});
    auto executable = stage.next && graph.outputs.empty()
                          ? nullptr
                          : module_->prepare(graph, source_->weights(), prepare_options());
    compiled = stages.add(std::make_shared<CompiledStage>(
        CompiledStage{from, kind, arguments.carried, std::move(stage), std::move(executable)}));
    ensure(fits(compiled), "a graph does not fit the inputs that it was built for");
  }
  if (const auto input = compiled->stage.shape_class.unknown_contents(arguments)) {
    return ContentsNeeded{*input};
  }
  choose_capacities(compiled->stage.caches, sizes.value());
  const bool outgrows = compiled->executable && compiled->executable->needs_static_sizes(*sizes);
  if (outgrows && kind == Sizes::Symbolic) return match(from, arguments, Sizes::Static);
  return Match{std::move(compiled), std::move(*sizes)};
}

}  // namespace weft::model
