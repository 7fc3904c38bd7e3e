// An engine that verifies any model, whatever its stages and loops. It runs each graph three times:
// on the GPU one checked kernel at a time, on the GPU as usual, and on the reference.
#pragma once

#include "tools/verify/kernel_check.h"

namespace weft::tools::checking {

/// A value of the checking engine. The elements are on the host.
struct CheckedValue final : engine::DeviceArray {
  CheckedValue(Observed on_device, std::optional<Array> on_reference)
      : device(std::move(on_device)), reference(std::move(on_reference)) {}

  DType dtype() const override { return device.elements.dtype(); }
  const Shape& shape() const override { return device.elements.shape(); }

  /// The result of normal runs, all the way from the model's inputs.
  Observed device;
  /// The reference's result, unless the reference cannot run one of the graphs.
  std::optional<Array> reference;
};

/// The context's log must outlive the engine's runs.
std::shared_ptr<engine::Engine> make_checking_engine(const CheckContext& context);

}  // namespace weft::tools::checking
