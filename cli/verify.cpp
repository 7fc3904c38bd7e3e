#include <weft/verify.h>

#include <cstdlib>

#include "commands.h"
#include "describe.h"
#include "inputs.h"
#include "json.h"
#include "setup.h"
#include "terminal.h"

namespace weft::cli {
namespace {

void print_verdict(const DeviceInfo& device, const VerifyResult& result) {
  say("device:   {}", describe_device(device));
  say("checked:  {}", count_of(result.kernels, "kernel"));
  if (result.unchecked_kernels > 0) {
    say("skipped:  {}, which the reference cannot run",
        count_of(result.unchecked_kernels, "kernel"));
  }
  if (!result.outputs.empty()) {
    std::vector<std::vector<std::string>> rows = {{"output", "relative L2", "largest error"}};
    for (const OutputError& output : result.outputs) {
      rows.push_back({output.name, fmt::format("{:.2e}", output.relative_error),
                      fmt::format("{:.2e}", output.max_error)});
    }
    print_line();
    print_table("<>>", rows);
  }
  print_line();
  for (const Finding& finding : result.absorbed) say("absorbed: {}", finding.message);
  for (const Finding& finding : result.findings) {
    say("{}: {}", name_of(finding.kind), finding.message);
  }
  if (result.passed()) say("No kernel diverges, and no overflow or NaN reaches an output.");
}

}  // namespace

int verify_command(const Flags& flags) {
  const Device device = open_device(flags.device);
  const NamedArrays inputs =
      read_or_make_inputs(load_model(flags.model, device, flags).info(), flags);
  const VerifyResult result =
      verify(flags.model, inputs, device,
             {.model = model_options(flags), .tolerance_scale = flags.tolerance_scale});
  if (flags.json) {
    print_lines(verify_json(device.info(), result));
  } else {
    print_verdict(device.info(), result);
  }
  return result.passed() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace weft::cli
