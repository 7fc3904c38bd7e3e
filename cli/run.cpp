#include <weft/io.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "commands.h"
#include "describe.h"
#include "inputs.h"
#include "labels.h"
#include "output_file.h"
#include "setup.h"
#include "terminal.h"
#include "values.h"

namespace weft::cli {
namespace {

constexpr int64_t kValuesShown = 8;

void print_range(const Values& values) {
  int64_t finite = 0;
  int64_t least = 0;
  int64_t most = 0;
  // A power of two, which is exact, and keeps the sum from overflowing.
  const double scale = 1 / static_cast<double>(std::bit_ceil<uint64_t>(values.size()));
  double sum = 0;
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    if (finite == 0 || std::is_lt(values.compare(i, values, least))) least = i;
    if (finite == 0 || std::is_gt(values.compare(i, values, most))) most = i;
    sum += values[i] * scale;
    ++finite;
  }
  if (finite > 0) {
    say("  min {}, max {} at {}, mean {:.6g}", values.text(least), values.text(most),
        values.position(most), sum / static_cast<double>(finite) / scale);
  }
  if (finite < values.size()) say("  {} NaN or infinite", values.size() - finite);
}

void print_summary(const Array& array) {
  const Values values(array);
  std::vector<std::string> first;
  for (int64_t i = 0; i < std::min(values.size(), kValuesShown); ++i) {
    first.push_back(values.text(i));
  }
  const bool is_cut = values.size() > kValuesShown;
  say("  [{}{}]", join(first), is_cut ? ", ..." : "");
  if (is_cut) print_range(values);
}

void save(const NamedArrays& outputs, const std::string& path, const std::string& extension) {
  if (extension == ".safetensors") return save_safetensors(path, outputs);
  if (extension == ".npy") {
    save_npy(path, outputs.begin()->second);
  } else {
    save_npz(path, outputs);
  }
  for (const auto& [name, array] : outputs) {
    if (array.dtype() != DType::BF16) continue;
    report_note(fmt::format("NumPy has no bfloat16, so output '{}' is saved as float32", name));
  }
}

void check_labels_fit(const NamedArrays& outputs, const std::vector<std::string>& labels,
                      const std::string& path) {
  const auto fits = [&](const auto& output) { return has_scores_for(output.second, labels); };
  if (std::ranges::any_of(outputs, fits)) return;
  fail("{}: it has {}, but no output has that many scores: {}; give one label a line", path,
       count_of(labels.size(), "label"), join(outputs, [](const auto& output) {
         const auto& [name, array] = output;
         return fmt::format("'{}' is {}", name, describe_type(array.dtype(), array.shape()));
       }));
}

}  // namespace

int run_command(const Flags& flags) {
  const OutputFile file(flags.output);
  std::vector<std::string> labels;
  if (!flags.labels.empty()) labels = read_labels(flags.labels);
  const Model model = load_model(flags.model, open_device(flags.device), flags);
  const ModelInfo& info = model.info();
  if (file.extension() == ".npy" && info.outputs.size() != 1) {
    fail("{}: a .npy file holds one array, but the model has {}; name a .npz file", flags.output,
         count_of(info.outputs.size(), "output"));
  }
  const NamedArrays inputs = read_inputs(info, flags);
  file.check({".npz", ".npy", ".safetensors"}, flags.labels);

  const Stopwatch stopwatch;
  const NamedArrays outputs = model.run(inputs);
  const double run_ms = stopwatch.elapsed_ms();

  if (!labels.empty()) check_labels_fit(outputs, labels, flags.labels);
  if (!flags.output.empty()) save(outputs, flags.output, file.extension());
  for (const ValueInfo& output : info.outputs) {
    const Array& array = outputs.at(output.name);
    say("{}: {}", output.name, describe_type(array.dtype(), array.shape()));
    if (!labels.empty() && has_scores_for(array, labels)) {
      print_top_classes(array, labels);
    } else if (flags.output.empty()) {
      print_summary(array);
    }
  }
  if (!flags.output.empty()) say("saved:  {}", flags.output);
  say("device: {}", describe_device(model.device().info()));
  say("time:   {:.1f} ms, with compiling; `weft bench` times warm runs", run_ms);
  return EXIT_SUCCESS;
}

}  // namespace weft::cli
