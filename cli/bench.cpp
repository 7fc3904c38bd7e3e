#include <cstdlib>

#include "commands.h"
#include "describe.h"
#include "inputs.h"
#include "json.h"
#include "setup.h"
#include "terminal.h"

namespace weft::cli {
namespace {

BenchReport measure(const Flags& flags) {
  const Stopwatch loading;
  const Model model = load_model(flags.model, open_device(flags.device), flags);
  const double load_ms = loading.elapsed_ms();

  const NamedArrays inputs = read_or_make_inputs(model.info(), flags);
  BenchReport report{.device = model.device().info()};
  for (const auto& [name, array] : inputs) report.inputs[name] = array.shape();

  const Stopwatch first_run;
  model.run(inputs);
  report.first_result_ms = load_ms + first_run.elapsed_ms();

  show_progress({.stage = "timing"});
  report.times = benchmark([&] { model.run(inputs); }, flags.iterations, flags.warmup);
  report.statistics = model.statistics();
  return report;
}

void print(const BenchReport& report) {
  const BenchmarkResult& times = report.times;
  const ModelStatistics& statistics = report.statistics;
  say("device:        {}", describe_device(report.device));
  say("inputs:        {}", join(report.inputs, [](const auto& input) {
        return fmt::format("{} {}", input.first, list_of(input.second));
      }));
  say("median:        {:.3f} ms (min {:.3f}, max {:.3f}, {})", times.median_ms, times.min_ms,
      times.max_ms, count_of(times.times_ms.size(), "run"));
  say("first result:  {:.1f} ms", report.first_result_ms);
  if (report.device.kind == DeviceKind::Reference) return;
  say("dispatches:    {}", statistics.dispatches);
  say("programs:      {}", statistics.programs);
  if (statistics.tuned_decisions > 0)
    say("tuned:         {}", count_of(statistics.tuned_decisions, "decision"));
  say("peak memory:   {} (weights {}, live activations {})", describe_bytes(statistics.peak_bytes),
      describe_bytes(statistics.weight_bytes), describe_bytes(statistics.live_activation_bytes));
}

}  // namespace

int bench_command(const Flags& flags) {
  const BenchReport report = measure(flags);
  if (flags.json) {
    print_lines(bench_json(report));
  } else {
    print(report);
  }
  return EXIT_SUCCESS;
}

}  // namespace weft::cli
