#include "runtime/runtime.h"

#include <fmt/core.h>

#include <cstdio>
#include <utility>

#include "runtime/allocation.h"

#include "base/printable.h"

namespace weft::runtime {

Runtime::Runtime(std::unique_ptr<device::Device> device, const DeviceOptions& options,
                 Waiting waiting)
    : waiting_(waiting),
      device_(std::move(device)),
      pool_(*device_, memory_, options.pool_bytes),
      programs_(*device_),
      on_warning_([options](std::string_view message) { runtime::warn(options, message); }) {
  device_->observe_staging([this](int64_t bytes) {
    bytes > 0 ? memory_.allocate("staging", bytes) : memory_.release("staging", -bytes);
  });
}

Runtime::Lock Runtime::take_turn() {
  check_drivers_usable();
  Lock turn = lock_or_stop(mutex_);
  if (has_cleanups_) {
    const std::lock_guard held(cleanups_mutex_);
    has_cleanups_ = false;
    for (const auto& cleanup : std::exchange(cleanups_, {})) cleanup();
  }
  return turn;
}

void Runtime::put_off(std::function<void()> cleanup) {
  const std::lock_guard held(cleanups_mutex_);
  cleanups_.push_back(std::move(cleanup));
  has_cleanups_ = true;
}

void Runtime::free_spare_memory() {
  for (const auto& known : scratches_) {
    if (const auto scratch = known.lock()) scratch->trim();
  }
  pool_.clear();
  device_->poll(waiting_ == Waiting::Allowed);  // A buffer goes only when its work is done.
  device_->trim();
}

void Runtime::add_scratch(const std::shared_ptr<Scratch>& scratch) {
  std::erase_if(scratches_, [](const auto& known) { return known.expired(); });
  scratches_.push_back(scratch);
}

void Runtime::catch_up() {
  with_room([&] { device_->poll(waiting_ == Waiting::Allowed); });
}

void Runtime::warn(const std::string& message) {
  if (warnings_.insert(message).second) on_warning_(message);
}

double Runtime::elapsed_ms(uint64_t nanoseconds) {
  if (!epoch_) epoch_ = nanoseconds;
  return static_cast<double>(static_cast<int64_t>(nanoseconds - *epoch_)) / 1e6;
}

void warn(const DeviceOptions& options, std::string_view message) {
  const std::string line = printable(message);
  if (options.on_warning) return options.on_warning(line);
  std::fputs(fmt::format("weft: warning: {}\n", line).c_str(), stderr);
}

}  // namespace weft::runtime
