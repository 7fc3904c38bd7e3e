// Bench is the autotuner's interface for timing a model with a given choice of kernels.
#pragma once

#include <optional>
#include <span>

#include "base/decision.h"

namespace weft::tools::tuning {

struct Launch {
  std::vector<Decision> decisions;
  double time_us = 0;  ///< Zero without timestamps.
};

/// Why a set of candidates must not be used.
struct Failure {
  std::string cause;
  bool is_too_large = false;  ///< Over the device's memory or limits, which is no defect.
};

struct TimedRun {
  std::vector<Launch> launches;
  double total_us = 0;
  std::optional<Failure> failure;
};

/// The times of whole runs, taken in back-to-back pairs of default and tuned.
struct PairedTimings {
  std::vector<double> default_ms;
  std::vector<double> tuned_ms;
  std::optional<Failure> failure;
};

/// Runs one model with the given candidates, and with defaults for all other keys. The outputs are
/// checked against those of the defaults. Throws if the defaults themselves fail.
class Bench {
 public:
  virtual ~Bench() = default;

  virtual bool has_timestamps() const = 0;
  /// How many plans can be compiled in parallel.
  virtual int threads() const = 0;
  /// A monotonic clock with an arbitrary origin.
  virtual double now_seconds() const = 0;
  virtual void warn(const std::string& message) = 0;

  /// Compiles in parallel for the next calls of `time`. Optional: only saves time.
  virtual void prepare(std::span<const TunedChoices> rounds) = 0;
  virtual TimedRun time(const TunedChoices& candidates) = 0;
  virtual PairedTimings time_paired(const TunedChoices& candidates) = 0;
};

}  // namespace weft::tools::tuning
