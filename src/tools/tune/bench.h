#pragma once

#include <optional>
#include <span>

#include "base/decision.h"

namespace weft::tools::tuning {

struct Launch {
  std::vector<Decision> decisions;
  double time_us = 0;  ///< Zero without timestamps.
};

/// Why some candidates must not be used.
struct Fault {
  std::string cause;
  bool is_too_large = false;  ///< They exceed the device's memory or limits, which is no defect.
};

struct TimedRun {
  std::vector<Launch> launches;
  double total_us = 0;
  std::optional<Fault> fault;
};

/// Whole runs, in pairs that followed each other.
struct Duel {
  std::vector<double> default_ms;
  std::vector<double> tuned_ms;
  std::optional<Fault> fault;
};

/// Runs one model with the candidates that it is told, and the defaults for all other keys. It
/// checks the outputs against those of the defaults. If the defaults themselves fail, it throws.
class Bench {
 public:
  virtual ~Bench() = default;

  virtual bool has_timestamps() const = 0;
  /// How many things it can compile at once.
  virtual int threads() const = 0;
  /// From any origin.
  virtual double now_seconds() const = 0;
  virtual void warn(const std::string& message) = 0;

  /// Compiles side by side for the calls of `time` that follow. It only saves time.
  virtual void prepare(std::span<const Winners> rounds) = 0;
  virtual TimedRun time(const Winners& candidates) = 0;
  virtual Duel duel(const Winners& candidates) = 0;
};

}  // namespace weft::tools::tuning
