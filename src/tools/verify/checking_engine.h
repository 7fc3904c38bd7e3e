#pragma once

#include "tools/verify/kernel_check.h"

namespace weft::tools::checking {

/// A checking engine's values lie on the host.
struct CheckedValue final : engine::DeviceArray {
  CheckedValue(Observed on_device, std::optional<Array> on_reference)
      : device(std::move(on_device)), reference(std::move(on_reference)) {}

  DType dtype() const override { return device.elements.dtype(); }
  const Shape& shape() const override { return device.elements.shape(); }

  /// From normal runs, all the way from the model's inputs.
  Observed device;
  /// Likewise from the reference, unless it cannot run one of the graphs.
  std::optional<Array> reference;
};

/// An engine that runs each graph three times: on `real` one kernel at a time, checking each; on
/// `real` as usual; and on the reference. A model that runs on it is verified whatever its stages
/// and loops are. `ledger` must outlive its runs.
std::shared_ptr<engine::Engine> make_checking_engine(engine::GpuEngine& real, Ledger& ledger,
                                                     double tolerance_scale);

}  // namespace weft::tools::checking
