#include <weft/device.h>

#include <cstdlib>

#include "commands.h"
#include "describe.h"
#include "terminal.h"

namespace weft::cli {
namespace {

/// Returns whether the adapter computes correctly, if need be without some fast paths.
bool print_checks(const DeviceInfo& device) {
  flush_output();  // If the driver crashes, the report shows which one.
  std::vector<DeviceCheck> checks;
  try {
    checks = Device::test(device.backend, {.adapter = device.adapter});
  } catch (const Error& error) {
    checks.push_back({"opening the device", error.what()});
  }
  bool is_sound = true;
  for (const auto& [name, failure, is_optional] : checks) {
    if (failure.empty()) {
      say("  PASS {}", name);
    } else {
      say("  FAIL {}: {}{}", name, failure, is_optional ? "; Weft does without" : "");
      is_sound = is_sound && is_optional;
    }
  }
  return is_sound;
}

}  // namespace

int devices_command(const Flags& flags) {
  if (flags.test) say("weft {}", WEFT_VERSION);
  bool are_sound = true;
  for (const std::string_view backend : {"vulkan", "webgpu", "gl"}) {
    if (Device::is_available(backend)) continue;
    report_note(
        fmt::format("found no {0} adapter; any command with `--device {0}` tells why", backend));
  }
  for (const DeviceInfo& device : Device::list()) {
    print_line(describe_device(device));
    std::vector<std::vector<std::string>> rows = {
        {"choose with",
         device.kind == DeviceKind::Reference
             ? fmt::format("--device {}", device.backend)
             : fmt::format("--device {} --adapter {}", device.backend, device.adapter)}};
    if (!device.driver.empty()) rows.push_back({"driver", device.driver});
    if (!device.features.empty()) rows.push_back({"features", join(device.features)});
    for (const auto& [name, value] : device.limits) rows.push_back({name, std::to_string(value)});
    print_table("<<", rows);
    if (flags.test && device.kind != DeviceKind::Reference) are_sound &= print_checks(device);
  }
  return are_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace weft::cli
