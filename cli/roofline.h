// The roofline model: the least time that a kernel's bytes and arithmetic could take on a device.
#pragma once

#include <weft/weft.h>

namespace weft::cli {

/// A device's peaks, as Weft's own best kernels reach them: a large copy, and large matmuls.
struct Roofline {
  double gigabytes_per_second = 0;
  double gigaflops_per_second = 0;
  double tensor_core_gigaflops_per_second = 0;  ///< Zero unless it was asked for.

  double least_ms(const Measurement& kernel) const;
};

bool runs_on_tensor_cores(const Measurement& kernel);

/// Takes a fraction of a second, and clears the device's monitor. A GPU is at full speed after it.
Roofline measure_roofline(const Device& device, bool with_tensor_cores);

}  // namespace weft::cli
