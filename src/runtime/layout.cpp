#include "runtime/layout.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"
#include "base/too_large.h"
#include "runtime/launcher.h"

namespace weft::runtime {

LayoutFormula::LayoutFormula(const plan::Plan& plan) : plan_(plan) {
  std::unordered_map<Dim, size_t, DimHash> known;
  const auto indices_of = [&](std::span<const Dim> dims) {
    Indices indices;
    for (const Dim& dim : dims) {
      const auto [entry, is_new] = known.try_emplace(dim, expressions_.size());
      if (is_new) expressions_.push_back(dim);
      indices.push_back(entry->second);
    }
    return indices;
  };
  Dims fixed;
  Dims symbolic;
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    dispatches_.push_back({indices_of(dispatch.workgroups), indices_of(dispatch.uniforms),
                           indices_of({&dispatch.loop_steps, 1}),
                           indices_of({&dispatch.repeats, 1}), indices_of({&dispatch.work, 1})});
    for (const auto* operands : {&dispatch.writes, &dispatch.reads}) {
      for (const plan::Operand& operand : *operands) {
        const Dim bytes = operand.bytes();
        (bytes.constant() ? fixed : symbolic).push_back(bytes);
      }
    }
  }
  for (const plan::Slot& slot : plan.slots) slots_.push_back(indices_of(slot.sizes));
  for (const plan::Output& output : plan.outputs) {
    output_shapes_.push_back(indices_of(output.shape));
  }
  live_bytes_ = indices_of(plan.live_bytes);
  fixed_operand_bytes_ = indices_of(fixed);
  symbolic_operand_bytes_ = indices_of(symbolic);
}

Layout LayoutFormula::evaluate(const SymbolValues& sizes, const Target& target) const {
  const Shape values = weft::evaluate(expressions_, sizes);
  const auto largest = [&](const Indices& indices) {
    int64_t most = 0;
    for (const size_t position : indices) most = std::max(most, values[position]);
    return most;
  };
  if (largest(fixed_operand_bytes_) > target.max_tensor_bytes() ||
      largest(symbolic_operand_bytes_) >
          std::min(target.max_binding_bytes, target.max_buffer_bytes)) {
    plan::check_operand_sizes(plan_, sizes, target);
  }
  Layout layout{.live_bytes = largest(live_bytes_)};
  for (const Indices& slot : slots_) {
    layout.slot_bytes.push_back(round_up(largest(slot), plan::kBufferGranule));
  }
  for (const Indices& output : output_shapes_) {
    Shape& shape = layout.output_shapes.emplace_back();
    for (const size_t position : output) shape.push_back(values[position]);
  }

  Launcher launcher(layout, target);
  std::vector<int32_t> uniforms;
  for (size_t index = 0; index < dispatches_.size(); ++index) {
    const Dispatch& dispatch = dispatches_[index];
    const auto kernel = [&] { return plan_.describe(plan_.dispatches[index]); };
    const Launcher::Grid grid{values[dispatch.grid[0]], values[dispatch.grid[1]],
                              values[dispatch.grid[2]]};
    const auto refuse = [&](const std::string& message) {
      if (std::ranges::count(grid, 0) > 0) return;  // The dispatch is skipped.
      throw TooLarge(message, {}, plan_.dispatches[index].last_source());
    };
    if (std::ranges::min(grid) < 0 || std::ranges::max(grid) > target.max_workgroups_per_axis) {
      refuse(fmt::format("{} needs {} workgroups, but the device allows {} on an axis", kernel(),
                         list_of(grid), target.max_workgroups_per_axis));
    }
    if (const int64_t steps = largest(dispatch.loop_steps); steps > target.max_loop_steps) {
      refuse(fmt::format("{} loops {} times, but the driver stops a thread after {}", kernel(),
                         steps, target.max_loop_steps));
    }
    uniforms.clear();
    for (const size_t position : dispatch.uniforms) {
      if (!std::in_range<int32_t>(values[position])) {
        refuse(fmt::format("the tensors of {} are too large: {} does not fit in 32 bits", kernel(),
                           values[position]));
      }
      uniforms.push_back(static_cast<int32_t>(values[position]));
    }
    launcher.add({index, grid, uniforms, largest(dispatch.repeats), largest(dispatch.work),
                  plan_.dispatches[index].is_sliceable});
  }
  return layout;
}

std::vector<Measurement> describe_launches(const plan::Plan& plan, const SymbolValues& sizes,
                                           const Layout& layout) {
  std::vector<int64_t> launch_counts(plan.dispatches.size());
  for (const Layout::Launch& launch : layout.launches) ++launch_counts[launch.dispatch];
  std::vector<Measurement> measurements;
  for (const Layout::Launch& launch : layout.launches) {
    const plan::Dispatch& dispatch = plan.dispatches[launch.dispatch];
    const int64_t parts = launch_counts[launch.dispatch];
    Measurement measurement{
        .name = plan.programs[dispatch.program].name,
        .workgroups = {launch.workgroups[0], launch.workgroups[1], launch.workgroups[2]},
        .bytes = dispatch.bytes.evaluate(sizes) / parts,
        .flops = dispatch.flops.evaluate(sizes) / parts,
        .kind = dispatch.kind,
        .sources = dispatch.sources,
    };
    for (const plan::Operand& operand : dispatch.writes) {
      measurement.elements += product(operand.shape).evaluate(sizes) / parts;
    }

    measurements.push_back(std::move(measurement));
  }
  return measurements;
}

}  // namespace weft::runtime
