#include "runtime/program_cache.h"

#include <unordered_set>

#include "base/sort.h"
#include "base/stop.h"

namespace weft::runtime {

void ProgramCache::compile(std::span<const plan::Plan* const> plans,
                           const ProgressCallback& on_progress) {
  ++calls_;
  std::vector<device::ProgramSource> missing;
  std::unordered_set<std::string_view> seen;
  for (const plan::Plan* plan : plans) {
    for (const plan::Program& program : plan->programs) {
      const auto known = programs_.find(program.source);
      if (known != programs_.end()) known->second.last_call = calls_;
      if (known != programs_.end() || !seen.insert(program.source).second) continue;
      missing.push_back({program.name, program.source, program.writes, program.uniform_count > 0,
                         program.uses_subgroups, program.signature.get(), program.reports_faults});
    }
  }
  if (missing.empty()) return;
  drop_oldest();

  const auto report = [&](size_t done) {
    if (done < missing.size()) check_stop();
    if (on_progress) {
      on_progress({"compiling shaders", static_cast<int64_t>(done), std::ssize(missing)});
    }
  };
  report(0);
  const std::vector<device::ProgramPtr> compiled = device_.compile(missing, report);
  for (size_t i = 0; i < missing.size(); ++i) {
    programs_.emplace(missing[i].code, Entry{compiled[i], calls_});
  }
}

void ProgramCache::trim() {
  std::erase_if(programs_, [](const auto& entry) { return entry.second.is_idle(); });
}

void ProgramCache::drop_oldest() {
  std::vector<uint64_t> calls;
  for (const auto& [source, entry] : programs_) {
    if (entry.is_idle() && entry.last_call < calls_) calls.push_back(entry.last_call);
  }
  if (calls.size() <= kMaxIdle) return;
  // The programs of one call are evicted together, so a tuner's large precompiled set survives.
  sort_by(calls, std::greater{}, [](uint64_t call) { return call; });
  std::erase_if(programs_, [&](const auto& entry) {
    return entry.second.is_idle() && entry.second.last_call < calls[kMaxIdle - 1];
  });
}

}  // namespace weft::runtime
