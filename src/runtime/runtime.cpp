#include "runtime/runtime.h"

#include <deque>
#include <utility>

#include "runtime/allocation.h"

namespace weft::runtime {

Runtime::Runtime(std::unique_ptr<device::Device> device, const DeviceOptions& options,
                 Waiting waiting)
    : waiting_(waiting),
      device_(std::move(device)),
      pool_(*device_, memory_, options.pool_bytes),
      programs_(*device_),
      warnings_(options.on_warning) {
  device_->observe_staging([this](int64_t bytes) {
    bytes > 0 ? memory_.allocate("staging", bytes) : memory_.release("staging", -bytes);
  });
}

Runtime::Lock Runtime::lock_cancellably() {
  check_drivers_usable();
  Lock turn = lock_or_stop(mutex_);
  if (has_cleanups_) {
    const std::lock_guard held(cleanups_mutex_);
    has_cleanups_ = false;
    for (const auto& cleanup : std::exchange(cleanups_, {})) cleanup();
  }
  return turn;
}

void Runtime::defer(std::function<void()> cleanup) {
  const std::lock_guard held(cleanups_mutex_);
  cleanups_.push_back(std::move(cleanup));
  has_cleanups_ = true;
}

void Runtime::free_spare_memory() {
  for (const auto& known : scratches_) {
    if (const auto scratch = known.lock()) scratch->trim();
  }
  pool_.clear();
  device_->poll(waiting_ == Waiting::Allowed);  // Buffers are freed only once their work ends.
  device_->trim();
}

void Runtime::add_scratch(const std::shared_ptr<Scratch>& scratch) {
  std::erase_if(scratches_, [](const auto& known) { return known.expired(); });
  scratches_.push_back(scratch);
}

void Runtime::wait_if_allowed() {
  retry_on_oom([&] { device_->poll(waiting_ == Waiting::Allowed); });
}

void Runtime::submit(const device::BatchPtr& batch,
                     const std::function<std::vector<Measurement>()>& describe) {
  if (!monitor_.enabled() || !device_->has_timestamps()) {
    if (monitor_.enabled()) {
      warn("this device has no timestamp queries, so its kernels cannot be timed");
    }
    return retry_on_oom([&] { device_->submit(batch); });
  }
  const auto untimed = std::make_shared<std::deque<Measurement>>();
  std::ranges::move(describe(), std::back_inserter(*untimed));
  // The runtime owns the device, and so outlives this callback.
  const auto record = [untimed, this](auto times) {
    for (const device::TimeSpan& time : times.first(std::min(times.size(), untimed->size()))) {
      untimed->front().start_ms = elapsed_ms(time.start);
      untimed->front().end_ms = elapsed_ms(time.end);
      monitor_.record(std::move(untimed->front()));
      untimed->pop_front();
    }
  };
  retry_on_oom([&] { device_->submit_timed(batch, record); });
  wait_if_allowed();
}

double Runtime::elapsed_ms(uint64_t nanoseconds) {
  if (!epoch_) epoch_ = nanoseconds;
  return static_cast<double>(static_cast<int64_t>(nanoseconds - *epoch_)) / 1e6;
}

}  // namespace weft::runtime
