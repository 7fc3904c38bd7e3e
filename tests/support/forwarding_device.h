#pragma once

#include "runtime/device/device.h"

namespace weft::testing {

/// Passes every call on to a real device. A test overrides those that it watches or changes.
class ForwardingDevice : public device::Device {
 public:
  explicit ForwardingDevice(std::shared_ptr<device::Device> real) : real_(std::move(real)) {}

  const DeviceInfo& info() const override { return real_->info(); }
  const Target& target() const override { return real_->target(); }
  device::BufferPtr allocate(int64_t size, device::Usage usage, device::Hint hint) override {
    return real_->allocate(size, usage, hint);
  }
  device::BindingPtr bind(const device::ProgramPtr& program,
                          std::span<const device::Range> ranges) override {
    return real_->bind(program, ranges);
  }
  std::vector<device::ProgramPtr> compile(std::span<const device::ProgramSource> sources,
                                          const std::function<void(size_t)>& progress) override {
    return real_->compile(sources, progress);
  }
  device::BatchPtr record(std::vector<device::Command> commands) override {
    return real_->record(std::move(commands));
  }
  void write(const device::BufferPtr& buffer, int64_t offset,
             std::span<const std::byte> bytes) override {
    real_->write(buffer, offset, bytes);
  }
  void submit(const device::BatchPtr& batch) override { real_->submit(batch); }
  bool has_timestamps() const override { return real_->has_timestamps(); }
  void submit_timed(const device::BatchPtr& batch, device::TimingCallback on_times) override {
    real_->submit_timed(batch, std::move(on_times));
  }
  void read(const device::BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
            device::ReadCallback on_done) override {
    real_->read(buffer, offset, destination, std::move(on_done));
  }
  void flush() override { real_->flush(); }
  void poll(bool wait) override { real_->poll(wait); }
  void trim() override { real_->trim(); }

 private:
  std::shared_ptr<device::Device> real_;
};

}  // namespace weft::testing
