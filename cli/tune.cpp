#include <cstdlib>

#include "base/os/process.h"
#include "commands.h"
#include "describe.h"
#include "inputs.h"
#include "json.h"
#include "setup.h"
#include "terminal.h"

namespace weft::cli {
namespace {

void print(const DeviceInfo& device, const TuneResult& result) {
  say("device:   {}", describe_device(device));
  say("timed:    {}", count_of(result.trials.size(), "candidate"));
  say("default:  {:.3f} ms", result.default_ms);
  if (result.changes.empty()) {
    say("{}", result.trials.empty() ? "The model has no kernel with alternatives on this device."
                                    : "Nothing that was tried is faster.");
    return;
  }
  say("tuned:    {:.3f} ms ({:.2f} times as fast)", result.tuned_ms,
      result.default_ms / result.tuned_ms);
  std::vector<std::vector<std::string>> rows = {{"work", "count", "default", "us", "tuned", "us"}};
  for (const auto& [before, after] : result.changes) {
    rows.push_back({before.key, std::to_string(before.dispatches), before.candidate,
                    fmt::format("{:.1f}", before.time_us), after.candidate,
                    fmt::format("{:.1f}", after.time_us)});
  }
  print_line();
  print_table("<><><>", rows);
}

}  // namespace

int tune_command(const Flags& flags) {
  const Device device = open_device(flags.device);
  const auto forget = [&] {
    device.forget_tuning();
    report_note(fmt::format("forgot the tuning of {}", describe_device(device.info())));
  };
  if (flags.model.empty()) {
    forget();
    return EXIT_SUCCESS;
  }
  const Model model = load_model(flags.model, device, flags);
  const NamedArrays inputs = read_or_make_inputs(model.info(), flags);
  if (flags.forget) forget();  // After loading, so that a mistyped name deletes nothing.

  const std::atomic<bool>& was_interrupted = catch_one_interrupt();
  const TuneResult result =
      model.tune(inputs, {.budget_seconds = flags.budget,
                          .should_stop = [&] { return was_interrupted.load(); },
                          .on_progress = show_progress});
  if (!result.complete) {
    report_note(was_interrupted ? "interrupted; keeping what was confirmed"
                                : "the budget ended the search; a larger --budget may find more");
  }
  if (flags.json) {
    print_lines(tune_json(device.info(), result));
  } else {
    print(device.info(), result);
  }
  return EXIT_SUCCESS;
}

}  // namespace weft::cli
