#include <cstdlib>

#include "commands.h"
#include "describe.h"
#include "setup.h"
#include "terminal.h"

namespace weft::cli {

int compile_command(const Flags& flags) {
  ModelOptions options = model_options(flags);
  options.prepare = true;
  const Device device = open_device(flags.device);
  const Stopwatch stopwatch;
  const Model model = Model::load(flags.model, device, options);
  const int64_t programs = model.statistics().programs;
  if (programs == 0 && flags.ranges.empty()) {
    report_note("a model with dynamic axes needs a --range for each");
  }
  say("device:   {}", describe_device(device.info()));
  say("compiled: {} in {:.0f} ms", count_of(programs, "program"), stopwatch.elapsed_ms());
  return EXIT_SUCCESS;
}

}  // namespace weft::cli
