#include "setup.h"

#include "describe.h"
#include "ranges.h"
#include "terminal.h"

namespace weft::cli {

Device open_device(const DeviceFlags& flags) {
  show_progress({.stage = "opening the device"});
  Device device = Device::open(
      flags.backend,
      {.power = flags.power == "low" ? PowerPreference::LowPower : PowerPreference::HighPerformance,
       .adapter = flags.adapter,
       .full_limits = !flags.default_limits,
       .on_warning = report_warning,
       .load_tuning = !flags.untuned});
  if (flags.backend == "auto" && !flags.adapter && !device.info().is_hardware()) {
    report_note(fmt::format("no GPU found; using the slow software device {}",
                            describe_device(device.info())));
  }
  return device;
}

ModelOptions model_options(const Flags& flags) {
  return {.prepare = false,
          .on_progress = show_progress,
          .precision = flags.precision == "f16" ? Precision::F16 : Precision::F32,
          .size_ranges = parse_ranges(flags.ranges)};
}

Model load_model(const std::string& path, const Device& device, const Flags& flags) {
  show_progress({.stage = "reading the model"});
  return Model::load(path, device, model_options(flags));
}

}  // namespace weft::cli
