#include "runtime/recorder.h"

#include <algorithm>

namespace weft::runtime {
namespace {

constexpr size_t kMaxSizes = 32;
// Results that stay on the device rotate through a few buffers.
constexpr size_t kMaxBufferSets = 8;

}  // namespace

Recorder::Recorder(RuntimePtr runtime, const plan::Plan& plan)
    : runtime_(std::move(runtime)),
      plan_(plan),
      formula_(plan),
      bindings_(plan.dispatches.size(), ByRanges<device::BindingPtr>(kMaxBufferSets)),
      sized_(kMaxSizes),
      recorded_(kMaxSizes) {
  for (const plan::Program& program : plan.programs) {
    programs_.push_back(runtime_->programs().get(program));
  }
}

const Layout& Recorder::select(const SymbolValues& sizes) {
  if (current_ == nullptr || current_->sizes != sizes) {
    const auto make = [&] { return Sized{sizes, formula_.evaluate(sizes, runtime_->target())}; };
    current_ = &sized_.get([&](const Sized& sized) { return sized.sizes == sizes; }, make);
    uniforms_are_current_ = false;
  }
  return current_->layout;
}

template <typename T, typename Make>
const T& Recorder::look_up(ByRanges<T>& cache, std::span<const device::Range> ranges,
                           const Make& make) {
  Key key;
  key.reserve(ranges.size());
  for (const device::Range& range : ranges) key.emplace_back(range.buffer->id(), range.offset);
  const auto matches = [&](const auto& entry) { return entry.first == key; };
  return cache.get(matches, [&] { return std::pair(key, make()); }).second;
}

const device::BatchPtr& Recorder::batch(std::span<const Place> slots) {
  write_uniforms();
  const std::vector<Layout::Launch>& launches = current_->layout.launches;
  const auto make = [&] { return Recorded{launches, ByRanges<device::BatchPtr>(kMaxBufferSets)}; };
  Recorded& recorded =
      recorded_.get([&](const Recorded& known) { return known.launches == launches; }, make);
  std::vector<device::Range> starts;
  starts.reserve(slots.size());
  for (const Place& place : slots) starts.push_back(place.memory->range_from(place.offset));
  return look_up(recorded.batches, starts,
                 [&] { return runtime_->retry_on_oom([&] { return record(slots); }); });
}

void Recorder::write_uniforms() {
  const auto bytes = std::as_bytes(std::span(current_->layout.uniforms));
  if (uniforms_are_current_ || bytes.empty()) return;
  // Each slice of a grid has uniforms of its own, so larger sizes may need more room.
  if (!uniforms_ || uniforms_->size() < std::ssize(bytes)) {
    recorded_.clear();
    uniforms_.emplace(runtime_, bytes.size(), Purpose::Uniforms);
  }
  uniforms_->write(0, bytes);
  uniforms_are_current_ = true;
}

device::BatchPtr Recorder::record(std::span<const Place> slots) {
  std::vector<device::Command> commands;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (plan_.slots[slot].kind != plan::Slot::Kind::Fault) continue;
    commands.emplace_back(device::Clear{slots[slot].memory->range(0, sizeof(uint32_t))});
  }
  for (const Layout::Launch& launch : current_->layout.launches) {
    for (const plan::Binding& binding : plan_.dispatches[launch.dispatch].bindings) {
      if (!binding.zeroed || launch.is_repeat) continue;
      device::Range range = range_of(binding, slots);
      range.size = std::min(range.size, current_->layout.slot_bytes[binding.slot]);
      commands.emplace_back(device::Clear{range});
    }
    commands.emplace_back(
        device::Dispatch{bind(launch, slots), launch.workgroups, launch.starts_submission});
  }
  return runtime_->device().record(std::move(commands));
}

device::Range Recorder::range_of(const plan::Binding& binding, std::span<const Place> slots) const {
  const Place& place = slots[binding.slot];
  const int64_t most =
      binding.exact_bytes > 0 ? binding.exact_bytes : runtime_->target().max_binding_bytes;
  device::Range range = place.memory->range_from(place.offset + binding.byte_offset);
  range.size = std::min(range.size, most);
  return range;
}

device::BindingPtr Recorder::bind(const Layout::Launch& launch, std::span<const Place> slots) {
  const plan::Dispatch& dispatch = plan_.dispatches[launch.dispatch];
  std::vector<device::Range> ranges;
  for (const plan::Binding& binding : dispatch.bindings) ranges.push_back(range_of(binding, slots));
  if (launch.uniform_size > 0) {
    ranges.push_back(uniforms_->range(launch.uniform_offset, launch.uniform_size));
  }
  return look_up(bindings_[launch.dispatch], ranges,
                 [&] { return runtime_->device().bind(programs_[dispatch.program], ranges); });
}

}  // namespace weft::runtime
