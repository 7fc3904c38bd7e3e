#include "runtime/program_cache.h"

#include "base/stop.h"

#include <unordered_set>

namespace weft::runtime {
namespace {

// Beyond this, only the programs that are in use are kept.
constexpr size_t kMostPrograms = 2048;

}  // namespace

void ProgramCache::compile(std::span<const plan::Plan* const> plans,
                           const ProgressCallback& on_progress) {
  if (programs_.size() > kMostPrograms) trim();

  std::vector<device::ProgramSource> missing;
  std::unordered_set<std::string_view> seen;
  for (const plan::Plan* plan : plans) {
    for (const plan::Program& program : plan->programs) {
      if (programs_.contains(program.source) || !seen.insert(program.source).second) continue;
      missing.push_back({program.name, program.source, program.writes, program.uniform_count > 0,
                         program.uses_subgroups, program.signature.get()});
    }
  }
  if (missing.empty()) return;

  const auto report = [&](size_t done) {
    if (done < missing.size()) check_stop();
    if (on_progress) {
      on_progress({"compiling shaders", static_cast<int64_t>(done), std::ssize(missing)});
    }
  };
  report(0);
  const std::vector<device::ProgramPtr> compiled = device_.compile(missing, report);
  for (size_t i = 0; i < missing.size(); ++i) programs_.emplace(missing[i].code, compiled[i]);
}

void ProgramCache::trim() {
  std::erase_if(programs_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace weft::runtime
