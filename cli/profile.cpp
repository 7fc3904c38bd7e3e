#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "commands.h"
#include "describe.h"
#include "inputs.h"
#include "json.h"
#include "output_file.h"
#include "setup.h"
#include "terminal.h"

namespace weft::cli {
namespace {

constexpr size_t kSourcesShown = 3;

/// The dispatches of some runs, in order.
std::vector<Measurement> measure(const Model& model, const NamedArrays& inputs, int runs) {
  PerformanceMonitor& monitor = model.device().monitor();
  monitor.set_history_limit(std::numeric_limits<size_t>::max());
  monitor.set_enabled(true);
  for (int i = 0; i < runs; ++i) {
    show_progress({"timing", i, runs});
    model.run(inputs);
  }
  monitor.set_enabled(false);
  return monitor.history();
}

/// Warms the model up, and fills in all but the kernels. The memory is read before the roofline's
/// own buffers add to it.
ProfileReport begin_report(const Model& model, const NamedArrays& inputs, const Flags& flags) {
  for (int64_t i = 0; i < flags.warmup; ++i) model.run(inputs);
  const std::vector<Measurement> kernels = measure(model, inputs, 1);
  ProfileReport report{.device = model.device().info(),
                       .iterations = flags.iterations,
                       .memory = model.device().memory().usage(),
                       .statistics = model.statistics()};
  report.roofline =
      measure_roofline(model.device(), std::ranges::any_of(kernels, runs_on_tensor_cores));
  return report;
}

void add_kernels(ProfileReport& report, const std::vector<Measurement>& dispatches) {
  const auto share = [](double least_ms, double ms) { return ms > 0 ? least_ms / ms : 0; };
  const size_t per_run = dispatches.size() / static_cast<size_t>(report.iterations);
  if (per_run * static_cast<size_t>(report.iterations) != dispatches.size()) {
    fail("the runs differ in their kernels; profile one, with --iterations 1");
  }
  double all_least_ms = 0;
  for (size_t position = 0; position < per_run; ++position) {
    KernelProfile kernel{.dispatch = dispatches[position]};
    for (size_t i = position; i < dispatches.size(); i += per_run) {
      kernel.totals.count += 1;
      kernel.totals.total_ms += dispatches[i].duration_ms();
      kernel.totals.bytes += dispatches[i].bytes;
      kernel.totals.flops += dispatches[i].flops;
    }
    const double least_ms = report.roofline.least_ms(kernel.dispatch);
    kernel.roofline_share = share(least_ms, kernel.totals.mean_ms());
    all_least_ms += least_ms;
    report.total_ms += kernel.totals.mean_ms();
    report.kernels.push_back(std::move(kernel));
  }
  report.roofline_share = share(all_least_ms, report.total_ms);
}

std::string describe_sources(std::vector<std::string> sources) {
  if (sources.size() > kSourcesShown) {
    sources[kSourcesShown] = fmt::format("and {} more", sources.size() - kSourcesShown);
    sources.resize(kSourcesShown + 1);
  }
  return join(sources);
}

void print_kernels(const ProfileReport& report) {
  std::vector<size_t> order(report.kernels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t index) { return report.kernels[index].totals.total_ms; });

  std::vector<std::vector<std::string>> rows = {
      {"#", "ms", "share", "GB/s", "GFLOP/s", "roofline", "kernel", "kind", "ONNX nodes"}};
  for (const size_t index : order) {
    const auto& [dispatch, totals, roofline_share] = report.kernels[index];
    const double share = report.total_ms > 0 ? totals.mean_ms() / report.total_ms : 0;
    rows.push_back({std::to_string(index), fmt::format("{:.4f}", totals.mean_ms()),
                    fmt::format("{:.1f}%", 100 * share),
                    fmt::format("{:.1f}", totals.gigabytes_per_second()),
                    fmt::format("{:.1f}", totals.gigaflops_per_second()),
                    fmt::format("{:.1f}%", 100 * roofline_share), dispatch.name, dispatch.kind,
                    describe_sources(dispatch.sources)});
  }
  say("GPU time: {:.3f} ms in {}, the mean of {}", report.total_ms,
      count_of(report.kernels.size(), "kernel"),
      count_of(static_cast<size_t>(report.iterations), "run"));
  const Roofline& peak = report.roofline;
  say("roofline: {:.1f}% of {:.1f} GB/s and {:.1f} GFLOP/s{}", 100 * report.roofline_share,
      peak.gigabytes_per_second, peak.gigaflops_per_second,
      peak.tensor_core_gigaflops_per_second > 0
          ? fmt::format(", or {:.1f} on tensor cores", peak.tensor_core_gigaflops_per_second)
          : "");
  print_table(">>>>>><<<", rows);
}

void print_memory(const ProfileReport& report) {
  std::vector<std::vector<std::string>> rows = {{"use", "buffers", "now", "peak"}};
  for (const MemoryUsage& usage : report.memory) {
    rows.push_back({usage.label, std::to_string(usage.allocations),
                    describe_bytes(usage.current_bytes), describe_bytes(usage.peak_bytes)});
  }
  say("memory: {} at the peak (weights {}, live activations {})",
      describe_bytes(report.statistics.peak_bytes), describe_bytes(report.statistics.weight_bytes),
      describe_bytes(report.statistics.live_activation_bytes));
  print_table("<>>>", rows);
}

}  // namespace

int profile_command(const Flags& flags) {
  const OutputFile trace(flags.trace);
  const Device device = open_device(flags.device);
  if (device.info().kind == DeviceKind::Reference) {
    fail("the cpu device runs no kernels to profile; use --device webgpu, or `weft bench`");
  }
  const Model model = load_model(flags.model, device, flags);
  const NamedArrays inputs = read_or_make_inputs(model.info(), flags);
  trace.check({".json", ".trace"});
  ProfileReport report = begin_report(model, inputs, flags);
  const std::vector<Measurement> dispatches = measure(model, inputs, flags.iterations);
  add_kernels(report, dispatches);

  if (flags.json) {
    print_lines(profile_json(report));
  } else {
    say("device: {}", describe_device(report.device));
    print_kernels(report);
    print_memory(report);
  }
  flush_output();
  if (!flags.trace.empty()) trace.save_text(trace_json(report.device, dispatches));
  return EXIT_SUCCESS;
}

}  // namespace weft::cli
