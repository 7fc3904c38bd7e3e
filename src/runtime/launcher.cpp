#include "runtime/launcher.h"

#include <algorithm>

#include "base/math.h"

namespace weft::runtime {
namespace {

constexpr int64_t kWord = sizeof(int32_t);

}  // namespace

void Launcher::add(const Dispatch& dispatch) {
  const int64_t workgroups = dispatch.grid[0] * dispatch.grid[1] * dispatch.grid[2];
  if (workgroups == 0 || dispatch.repeats == 0) {
    // A skipped dispatch keeps its range of the uniforms, so that later bindings stay cached.
    add_uniforms(dispatch);
    return;
  }
  std::vector<Layout::Launch>& launches = layout_.launches;
  const size_t first = launches.size();
  const int64_t work_of_each = ceil_div(dispatch.work / dispatch.repeats, workgroups);
  const int64_t budget = target_.max_submitted_work;
  if (dispatch.is_sliceable) {
    add_slices(dispatch, budget / (work_of_each + 1));
  } else {
    std::ranges::copy(dispatch.grid,
                      launches.emplace_back(add_uniforms(dispatch)).workgroups.begin());
  }

  const size_t slices = launches.size() - first;
  launches.resize(first + slices * dispatch.repeats);
  for (size_t i = first; i < launches.size(); ++i) {
    Layout::Launch& launch = launches[i];
    if (i >= first + slices) launch = launches[i - slices];
    const auto [x, y, z] = launch.workgroups;
    const int64_t work = work_of_each * x * y * z;
    launch.is_repeat = i > first;
    launch.starts_submission = submitted_ > 0 && work > budget - submitted_;
    submitted_ = launch.starts_submission ? work : submitted_ + work;
  }
}

Layout::Launch Launcher::add_uniforms(const Dispatch& dispatch) {
  std::vector<int32_t>& all = layout_.uniforms;
  const int64_t offset = std::ssize(all) * kWord;
  const int64_t size = round_up(std::ssize(dispatch.uniforms) * kWord, plan::kBufferGranule);
  all.insert(all.end(), dispatch.uniforms.begin(), dispatch.uniforms.end());
  all.resize(round_up(offset + size, target_.binding_alignment) / kWord);
  return {.dispatch = dispatch.index, .uniform_offset = offset, .uniform_size = size};
}

void Launcher::add_slices(const Dispatch& dispatch, int64_t most_workgroups) {
  const Grid& grid = dispatch.grid;
  Grid slice{};
  int64_t count = 1;
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    slice[axis] = std::clamp<int64_t>(most_workgroups, 1, grid[axis]);
    most_workgroups /= slice[axis];
    count *= ceil_div(grid[axis], slice[axis]);
  }
  for (int64_t number = 0; number < count; ++number) {
    Layout::Launch launch = add_uniforms(dispatch);
    int64_t rest = number;
    for (size_t axis = 0; axis < grid.size(); ++axis) {
      const int64_t along_axis = ceil_div(grid[axis], slice[axis]);
      const int64_t origin = rest % along_axis * slice[axis];
      rest /= along_axis;
      launch.workgroups[axis] = static_cast<uint32_t>(std::min(slice[axis], grid[axis] - origin));
      layout_.uniforms[launch.uniform_offset / kWord + axis] = static_cast<int32_t>(origin);
    }
    layout_.launches.push_back(launch);
  }
}

}  // namespace weft::runtime
