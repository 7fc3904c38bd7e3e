#include "roofline.h"

#include <algorithm>
#include <chrono>

namespace weft::cli {

bool runs_on_tensor_cores(const Measurement& kernel) {
  return kernel.name.find("_units") != std::string::npos;
}

double Roofline::least_ms(const Measurement& kernel) const {
  const auto time = [](int64_t count, double billions_per_second) {
    return billions_per_second > 0 ? static_cast<double>(count) / billions_per_second / 1e6 : 0;
  };
  return std::max(time(kernel.bytes, gigabytes_per_second),
                  time(kernel.flops, runs_on_tensor_cores(kernel) ? tensor_core_gigaflops_per_second
                                                                  : gigaflops_per_second));
}

Roofline measure_roofline(const Device& device, bool with_tensor_cores) {
  // Large enough to fill the device, and to overflow its cache.
  const bool is_hardware = device.info().is_hardware();
  const int64_t side = device.info().kind == DeviceKind::Discrete ? 4096 : is_hardware ? 1024 : 64;
  Generator generator(0, device);
  const Tensor large = generator.normal({2 * side, side});
  std::vector squares{generator.normal({side, side})};
  if (with_tensor_cores) squares.push_back(astype(squares.front(), DType::F16));
  realize(squares);
  large.realize();
  const auto run = [&] {
    (-large).realize();
    for (const Tensor& square : squares) matmul(square, square).realize();
    device.synchronize();
  };
  run();

  PerformanceMonitor& monitor = device.monitor();
  monitor.clear();
  monitor.set_enabled(true);
  // A GPU that has idled takes about so long under load to reach its full speed.
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(is_hardware ? 700 : 0);
  do {
    run();
  } while (std::chrono::steady_clock::now() < end);
  monitor.set_enabled(false);

  Roofline roofline;
  for (const Measurement& kernel : monitor.history()) {
    if (kernel.duration_ms() <= 0) continue;
    const auto note = [&](double& peak, int64_t count) {
      peak = std::max(peak, static_cast<double>(count) / kernel.duration_ms() / 1e6);
    };
    note(roofline.gigabytes_per_second, kernel.bytes);
    note(runs_on_tensor_cores(kernel) ? roofline.tensor_core_gigaflops_per_second
                                      : roofline.gigaflops_per_second,
         kernel.flops);
  }
  monitor.clear();
  return roofline;
}

}  // namespace weft::cli
