#include "model/source.h"

#include <algorithm>

#include "base/error_context.h"
#include "model/inputs.h"

namespace weft::model {
namespace {

OrNeeded<Stage> build_within(ShapeClass shape_class, Source& source, const Arguments& arguments,
                             const BuildOptions& options) {
  while (true) {
    try {
      if (!options.from) shape_class.set_overridden(arguments);
      OrNeeded<Stage> built =
          source.build({options.from, arguments, shape_class, options.has_compute});
      if (Stage* stage = std::get_if<Stage>(&built)) stage->shape_class = std::move(shape_class);
      return built;
    } catch (const UndecidedSize& undecided) {
      shape_class.refine(undecided);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal) throw;
      if (std::ranges::all_of(shape_class.shapes(), is_static)) throw;
      // Build again with static shapes, so that the error shows the user's sizes and not symbols.
      shape_class = ShapeClass::exactly(arguments.shapes);
    }
  }
}

OrNeeded<Stage> build_first(Source& source, const Arguments& arguments,
                            const BuildOptions& options) {
  ensure(given_inputs(source.info(), arguments).size() == arguments.shapes.size(),
         "the arguments do not match the inputs");
  if (options.sizes == Sizes::Static) {
    return build_within(ShapeClass::exactly(arguments.shapes), source, arguments, options);
  }
  ShapeClass widest = source.class_around(arguments);
  widest.generalise(arguments, options.varying);
  return build_within(std::move(widest), source, arguments, options);
}

/// Kernels are chosen by the bounds of their extents, so a loop counter that reaches a shape needs
/// a bucket like any other size.
bool has_counter_in_a_shape(const Stage& stage) {
  const auto is_counted = [&](const Dim& extent) {
    return stage.shape_class.depends_on_counter(extent);
  };
  return std::ranges::any_of(ir::topological_order(stage.graph.outputs), [&](const auto& node) {
    return std::ranges::any_of(node->shape(), is_counted);
  });
}

OrNeeded<Stage> build_later(Source& source, const Arguments& arguments,
                            const BuildOptions& options) {
  std::vector<std::vector<StageSize>> sizes;
  for (const Parameter& parameter : options.from->parameters) sizes.push_back(parameter.sizes);
  const auto attempt = [&](bool wide_counters) {
    const bool exact = options.sizes == Sizes::Static;
    return build_within(ShapeClass::of_stage(sizes, arguments.shapes, exact, wide_counters), source,
                        arguments, options);
  };
  OrNeeded<Stage> built = attempt(true);
  return has_counter_in_a_shape(std::get<Stage>(built)) ? attempt(false) : std::move(built);
}

}  // namespace

ShapeClass Source::class_around(const Arguments& arguments) const {
  return ShapeClass::around(given_inputs(info(), arguments), arguments.shapes,
                            growing_axes(arguments));
}

AxisSet Source::growing_axes(const Arguments& arguments) const {
  AxisSet axes;
  for (const State& declared : state()) {
    for (const ir::Donation& carried : arguments.carried) {
      if (declared.growing_axis &&
          input_at(info(), arguments, carried.input).name == declared.input) {
        axes.emplace(carried.input, *declared.growing_axis);
      }
    }
  }
  return axes;
}

OrNeeded<Stage> build_stage(Source& source, const Arguments& arguments,
                            const BuildOptions& options) {
  source.check_supported();
  return with_context(source.name(), [&] {
    return (options.from ? build_later : build_first)(source, arguments, options);
  });
}

}  // namespace weft::model
