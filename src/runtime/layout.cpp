#include "runtime/layout.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"
#include "runtime/value.h"

namespace weft::runtime {
namespace {

constexpr int64_t kWord = sizeof(int32_t);

int64_t largest(const Dims& dims, const SymbolValues& sizes) {
  int64_t most = 0;
  for (const Dim& dim : dims) most = std::max(most, dim.evaluate(sizes));
  return most;
}

std::string describe(const plan::Plan& plan, const plan::Dispatch& dispatch) {
  const std::string kernel = "kernel " + plan.programs[dispatch.program].name;
  return dispatch.sources.empty() ? kernel : fmt::format("{} ({})", kernel, dispatch.sources[0]);
}

}  // namespace

void check_operand_sizes(const plan::Plan& plan, const SymbolValues& sizes, const Target& target) {
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    for (const auto* operands : {&dispatch.writes, &dispatch.reads}) {
      for (const plan::Operand& operand : *operands) {
        const Shape shape = evaluate(operand.shape, sizes);
        const int64_t bytes = stored_bytes(operand.dtype, shape);
        const auto size_text = [&] {
          return fmt::format("a {}{} tensor of {} takes {} bytes", name_of(operand.dtype),
                             list_of(shape), describe(plan, dispatch), bytes);
        };
        if (bytes > target.max_buffer_bytes) {
          fail(ErrorKind::Unsupported, "{}, but a buffer of the device holds at most {}",
               size_text(), target.max_buffer_bytes);
        }
        if (bytes > target.max_binding_bytes && !product(operand.shape).constant()) {
          throw StaticSizesNeeded(fmt::format("{}, but the device binds at most {}", size_text(),
                                              target.max_binding_bytes));
        }
      }
    }
  }
}

Layout::Layout(const plan::Plan& plan, const SymbolValues& sizes, const Target& target)
    : live_bytes(largest(plan.live_bytes, sizes)) {
  check_operand_sizes(plan, sizes, target);
  for (const plan::Slot& slot : plan.slots) {
    slot_bytes.push_back(round_up(largest(slot.sizes, sizes), plan::kBufferGranule));
  }
  for (const plan::Output& output : plan.outputs) {
    output_shapes.push_back(evaluate(output.shape, sizes));
  }

  for (size_t index = 0; index < plan.dispatches.size(); ++index) {
    const plan::Dispatch& dispatch = plan.dispatches[index];
    Launch launch{
        .dispatch = index,
        .uniform_offset = std::ssize(uniforms) * kWord,
        .uniform_size = round_up(std::ssize(dispatch.uniforms) * kWord, plan::kBufferGranule),
    };
    const int64_t end = launch.uniform_offset + launch.uniform_size;
    uniforms.resize(round_up(end, target.binding_alignment) / kWord);

    const Shape grid = evaluate({dispatch.workgroups.begin(), dispatch.workgroups.end()}, sizes);
    if (std::ranges::count(grid, 0) > 0) continue;
    for (size_t axis = 0; axis < grid.size(); ++axis) {
      if (grid[axis] < 0 || grid[axis] > target.max_workgroups_per_axis) {
        fail(ErrorKind::Unsupported, "{} needs {} workgroups, but the device allows {} on an axis",
             describe(plan, dispatch), list_of(grid), target.max_workgroups_per_axis);
      }
      launch.workgroups[axis] = static_cast<uint32_t>(grid[axis]);
    }

    if (const int64_t steps = dispatch.loop_steps.evaluate(sizes); steps > target.max_loop_steps) {
      fail(ErrorKind::Unsupported, "{} loops {} times, but the driver stops a thread after {}",
           describe(plan, dispatch), steps, target.max_loop_steps);
    }

    int64_t word = launch.uniform_offset / kWord;
    for (const int64_t value : evaluate(dispatch.uniforms, sizes)) {
      if (!std::in_range<int32_t>(value)) {
        fail(ErrorKind::Unsupported, "the tensors of {} are too large: {} does not fit in 32 bits",
             describe(plan, dispatch), value);
      }
      uniforms[word++] = static_cast<int32_t>(value);
    }
    launches.push_back(launch);
  }
}

std::vector<Measurement> describe_launches(const plan::Plan& plan, const SymbolValues& sizes,
                                           const Layout& layout) {
  std::vector<Measurement> measurements;
  for (const Layout::Launch& launch : layout.launches) {
    const plan::Dispatch& dispatch = plan.dispatches[launch.dispatch];
    Measurement measurement{
        .name = plan.programs[dispatch.program].name,
        .workgroups = {launch.workgroups[0], launch.workgroups[1], launch.workgroups[2]},
        .bytes = dispatch.bytes.evaluate(sizes),
        .flops = dispatch.flops.evaluate(sizes),
        .kind = dispatch.kind,
        .sources = dispatch.sources,
    };
    for (const plan::Operand& operand : dispatch.writes) {
      measurement.elements += product(operand.shape).evaluate(sizes);
    }

    measurements.push_back(std::move(measurement));
  }
  return measurements;
}

}  // namespace weft::runtime
