#include <weft/device.h>

#include <cstdlib>

#include "commands.h"
#include "describe.h"
#include "terminal.h"

namespace weft::cli {

int devices_command(const Flags& /*flags*/) {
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
  }
  return EXIT_SUCCESS;
}

}  // namespace weft::cli
