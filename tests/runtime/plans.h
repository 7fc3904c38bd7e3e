// Plans that are written by hand, so that the runtime is tested without the compiler.
#pragma once

#include <gmock/gmock.h>

#include "runtime/device/webgpu/backend.h"
#include "runtime/workspace.h"

namespace weft::runtime {

/// Builds plans over float vectors of one length.
class PlanBuilder {
 public:
  explicit PlanBuilder(Dim length = Dim::size("n", {0, int64_t{1} << 40}))
      : length_(std::move(length)) {}

  int slot(plan::Slot::Kind kind, int64_t index = 0);
  int input(int64_t index = 0) { return slot(plan::Slot::Kind::Input, index); }
  int weight(int64_t index = 0) { return slot(plan::Slot::Kind::Weight, index); }
  int scratch() { return slot(plan::Slot::Kind::Scratch); }
  int result() { return slot(plan::Slot::Kind::Result); }

  /// These return the slot that they write.
  int add(int a, int b, int sum);
  int increment(int in_place);
  /// Fails the run with "a value is negative" if one is.
  void check_not_negative(int values);

  plan::Plan finish(int output);

 private:
  void dispatch(const std::string& name, const std::vector<int>& slots,
                const std::string& statement);

  Dim length_;
  plan::Plan plan_;
};

class RuntimeTest : public ::testing::Test {
 protected:
  static Array floats(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }
  static Array ones(int64_t length) { return floats(std::vector<float>(length, 1)); }

  /// Runs from the host to the host.
  std::vector<float> run(Executor& executor, const Array& input) const {
    const Readback outputs = executor.run(std::span(&input, 1), {{"n", input.size()}});
    const auto lock = runtime_->lock();
    runtime_->wait_if_allowed();
    return outputs.arrays().at(0).to_vector<float>();
  }

  /// Runs on the device.
  static Value start(Executor& executor, const std::vector<const Value*>& inputs) {
    return executor.run(inputs, {{"n", inputs[0]->shape[0]}}).at(0);
  }

  std::vector<float> read(const Value& value) {
    return download(*runtime_, value).to_vector<float>();
  }

  const device::Counters& counters() { return runtime_->device().counters(); }
  MemoryUsage usage(std::string_view label);

  RuntimePtr runtime_ = std::make_shared<Runtime>(device::webgpu::open(), DeviceOptions{});
  Workspace workspace_{runtime_};
};

}  // namespace weft::runtime
