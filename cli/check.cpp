#include <weft/io.h>

#include <algorithm>
#include <cstdlib>

#include "base/os/path.h"
#include "commands.h"
#include "compare.h"
#include "describe.h"
#include "json.h"
#include "setup.h"
#include "terminal.h"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kModelFile = "model.onnx";
constexpr std::string_view kDataSetPrefix = "test_data_set_";

/// The sorted entries of `folder` whose names start with `prefix`. Empty if it is not a folder.
std::vector<fs::path> entries_of(const fs::path& folder, std::string_view prefix = "") {
  std::vector<fs::path> entries;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (path_text(entry.path().filename()).starts_with(prefix)) entries.push_back(entry.path());
  }
  std::ranges::sort(entries);
  return entries;
}

/// The same for names that end in a number, so that 2 comes before 10.
std::vector<fs::path> numbered_entries_of(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> entries = entries_of(folder, prefix);
  std::ranges::stable_sort(entries, {}, [](const fs::path& path) { return path.native().size(); });
  return entries;
}

/// A model or a data set alone makes a case, so that an incomplete case fails and is not skipped.
bool is_case(const fs::path& folder) {
  return !entries_of(folder, kModelFile).empty() || !entries_of(folder, kDataSetPrefix).empty();
}

/// A folder without cases counts as one case, which fails.
std::vector<fs::path> cases_in(const fs::path& folder) {
  if (is_case(folder)) return {folder};
  std::vector<fs::path> cases = entries_of(folder);
  std::erase_if(cases, [](const fs::path& entry) { return !is_case(entry); });
  return cases.empty() ? std::vector{folder} : cases;
}

Tolerance tolerance_of(const fs::path& folder, const Flags& flags) {
  const fs::path file = folder / "data.json";
  const Tolerance own = fs::exists(file) ? read_tolerance(path_text(file)) : Tolerance();
  return {flags.rtol.value_or(own.relative), flags.atol.value_or(own.absolute)};
}

/// Reads the files `<role>_0.pb`, `<role>_1.pb` and so on, which stand for `values` by position.
NamedArrays read_arrays(const fs::path& data_set, const std::string& role,
                        const std::vector<ValueInfo>& values) {
  const size_t count = entries_of(data_set, role + '_').size();
  if (count != values.size()) {
    fail("it has {}, but the model has {}", count_of(count, role + " file"),
         count_of(values.size(), role));
  }
  NamedArrays arrays;
  for (size_t i = 0; i < count; ++i) {
    arrays[values[i].name] = load_array(path_text(data_set / fmt::format("{}_{}.pb", role, i)));
  }
  return arrays;
}

/// Files beyond the inputs that the model needs override its defaults. A file then goes by the name
/// of its tensor, if it has one.
NamedArrays read_case_inputs(const fs::path& data_set, const ModelInfo& info) {
  const std::vector<fs::path> files = numbered_entries_of(data_set, "input_");
  std::vector<ValueInfo> all = info.inputs;
  all.insert(all.end(), info.overridable_inputs.begin(), info.overridable_inputs.end());
  if (files.size() <= info.inputs.size() || files.size() > all.size()) {
    return read_arrays(data_set, "input", info.inputs);
  }
  NamedArrays arrays;
  for (size_t i = 0; i < files.size(); ++i) {
    for (const auto& [name, array] : load_arrays(path_text(files[i]))) {
      arrays[name.empty() ? all[i].name : name] = array;
    }
  }
  return arrays;
}

void check_data_set(const Model& model, const fs::path& data_set, Tolerance tolerance) {
  const ModelInfo& info = model.info();
  const NamedArrays expected = read_arrays(data_set, "output", info.outputs);
  const NamedArrays actual = model.run(read_case_inputs(data_set, info));
  for (const ValueInfo& output : info.outputs) {
    const auto difference =
        find_difference(actual.at(output.name), expected.at(output.name), tolerance);
    if (difference) fail("output '{}': {}", output.name, *difference);
  }
}

/// Throws the cause of the first failure.
void check_case(const fs::path& folder, const Device& device, const Flags& flags) {
  if (!fs::is_directory(folder)) fail("no such folder");
  if (!is_case(folder)) fail("neither it nor any folder in it holds a {}", kModelFile);
  const Tolerance tolerance = tolerance_of(folder, flags);
  const Model model = load_model(path_text(folder / kModelFile), device, flags);
  const std::vector<fs::path> data_sets = numbered_entries_of(folder, kDataSetPrefix);
  if (data_sets.empty()) fail("it holds no {}N folder", kDataSetPrefix);
  for (const fs::path& data_set : data_sets) {
    try {
      check_data_set(model, data_set, tolerance);
    } catch (const Error& error) {
      fail("{}: {}", path_text(data_set.filename()), error.what());
    }
  }
}

}  // namespace

int check_command(const Flags& flags) {
  const Device device = open_device(flags.device);
  int passed = 0;
  int failed = 0;
  for (const std::string& argument : flags.folders) {
    for (const fs::path& folder : cases_in(native_path(argument))) {
      try {
        check_case(folder, device, flags);
        say("PASS {}", path_text(folder));
        ++passed;
      } catch (const std::exception& error) {
        say("FAIL {}: {}", path_text(folder), cause_of(error));
        ++failed;
      }
      flush_output();
    }
  }
  say("{} passed, {} failed", passed, failed);
  return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace weft::cli
