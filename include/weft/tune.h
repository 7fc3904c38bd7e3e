/// The options and results of `Model::tune`. docs/runtime.md gives the method.
#pragma once

#include <weft/device_info.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace weft {

/// When the autotuning search ends, and how it reports progress.
struct TuneOptions {
  /// For the search. Loading the model and confirming the best candidates take extra time.
  double budget_seconds = 60;
  /// Asked between steps. Once it says true the search ends, as at the end of the budget.
  std::function<bool()> should_stop = {};
  /// The callback must not use the model.
  ProgressCallback on_progress = {};
};

/// One kernel that was timed. Keys and candidates are text to be read: they differ by release.
struct TuneTrial {
  std::string key;  ///< The kind of work, and its sizes rounded to buckets.
  std::string candidate;
  int64_t rank = 0;        ///< In the heuristics' order; 0 is the default.
  int64_t dispatches = 0;  ///< How many of a run's dispatches have this key.
  /// Per dispatch: the time of the kernel and of those up to the next one with a key. Without
  /// timestamps it is the time of a whole run.
  double time_us = 0;
  double kernel_us = 0;  ///< The kernel alone; zero without timestamps.
};

/// The candidate that tuning chose, and the default that it replaces.
struct TuneChange {
  TuneTrial before;
  TuneTrial after;
};

/// What `Model::tune` gives. Its lists go stage by stage.
struct TuneResult {
  /// The median run, from host inputs to host outputs, before and after tuning.
  /// For a model that runs in stages, these are sums over its distinct stages.
  double default_ms = 0;
  double tuned_ms = 0;
  std::vector<TuneChange> changes;  ///< The largest gain first.
  std::vector<TuneTrial> trials;    ///< By key and rank.
  bool complete = true;             ///< False if the budget or `should_stop` cut the search short.
};

}  // namespace weft
