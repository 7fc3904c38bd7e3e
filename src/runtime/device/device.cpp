#include "runtime/device/device.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "base/parallel.h"
#include "base/sort.h"

std::string_view weft::name_of(DeviceKind kind) {
  constexpr std::string_view kNames[] = {"discrete", "integrated", "software", "reference"};
  return kNames[static_cast<int>(kind)];
}

namespace weft::device {

void Device::write_remote(const BufferPtr& /*buffer*/, int64_t /*offset*/, RemoteBytes /*from*/,
                          int64_t /*size*/) {
  internal_error("the device has no files");
}

std::span<const Command> take_submission(std::span<const Command>& rest, size_t most) {
  const auto starts_another = [](const Command& command) {
    const auto* dispatch = std::get_if<Dispatch>(&command);
    return dispatch != nullptr && dispatch->starts_submission;
  };
  most = std::min(most, rest.size());
  size_t count = std::min<size_t>(most, 1);
  while (count < most && !starts_another(rest[count])) ++count;
  return std::exchange(rest, rest.subspan(count)).first(count);
}

void ticks_to_nanoseconds(std::span<TimeSpan> spans, double period, uint32_t bits) {
  // A double cannot hold a whole timestamp, so only differences are scaled exactly.
  const uint64_t first = spans.front().start;
  const auto origin = static_cast<uint64_t>(static_cast<double>(first) * period);
  const auto nanoseconds = [&](uint64_t tick) {
    const auto elapsed = static_cast<int64_t>((tick - first) & UINT64_MAX >> (64 - bits));
    return origin + static_cast<int64_t>(static_cast<double>(elapsed) * period);
  };
  for (TimeSpan& span : spans) span = {nanoseconds(span.start), nanoseconds(span.end)};
}

int64_t size_class(int64_t bytes) {
  constexpr int64_t kSmallest = 256;
  constexpr int64_t kLargestSmall = 16 << 10;
  const auto size = static_cast<uint64_t>(std::max(bytes, kSmallest));
  if (bytes <= kLargestSmall) return static_cast<int64_t>(std::bit_ceil(size));
  return round_up(bytes, static_cast<int64_t>(std::bit_floor(size) / 16));
}

std::vector<ProgramPtr> compile_in_parallel(
    std::span<const ProgramSource> sources,
    const std::function<ProgramPtr(const ProgramSource&)>& compile,
    const std::function<void(size_t)>& on_progress) {
  // The longest shaders go first, to balance the threads.
  const std::vector<size_t> order = sorted_positions(sources.size(), [&](size_t a, size_t b) {
    return sources[a].code.size() > sources[b].code.size();
  });

  std::vector<ProgramPtr> programs(sources.size());
  parallel_for(
      sources.size(), [&](size_t i) { programs[order[i]] = compile(sources[order[i]]); },
      on_progress);
  return programs;
}

}  // namespace weft::device
