// What users do with a device, and how it must end when a fault strikes in the middle.
#pragma once

#include <weft/weft.h>

#include <cstdlib>
#include <ostream>

#include "runtime/faults/injector.h"

#include "support/environment.h"

namespace weft::testing {

/// Goes through steps as a careful user would: one that ran out of memory, or was cancelled, is
/// tried again.
class User {
 public:
  explicit User(Device opened) : device(std::move(opened)) {}

  template <typename Step>
  auto attempt(const Step& step) {
    try {
      return step();
    } catch (const Error& error) {
      const bool is_cancelled = injector.fault() == Fault::Cancellation;
      if (error.kind() != (is_cancelled ? ErrorKind::Cancelled : ErrorKind::OutOfMemory)) throw;
    }
    ++errors;
    injector.relieve();
    return step();
  }

  template <typename Step>
  void keep(const Step& step) {
    results.push_back(attempt(step));
  }

  const Device device;
  const RunOptions options{[] { return injector.cancels(); }};
  std::vector<Array> results;
  int errors = 0;
};

struct Scenario {
  std::string name;
  void (*play)(User&);
  bool can_be_cancelled = false;
  /// Whether it makes so many calls that only a sample of them can fail in turn.
  bool is_long = false;
};

inline void PrintTo(const Scenario& scenario, std::ostream* out) { *out << scenario.name; }

/// WEFT_ALL_FAULTS=1 asks for the sweeps that take minutes.
inline bool is_thorough() { return is_switched_on("WEFT_ALL_FAULTS"); }

const std::vector<Scenario>& scenarios();
/// A little of everything, with a single shader.
const Scenario& short_scenario();

struct SweepOptions {
  /// Whether a shortage may cost the device or a value, provided that the error says so.
  bool may_lose = false;
  /// Called after each device has closed.
  std::function<void()> expect_nothing_alive = [] {};
};

/// Plays `scenario` on one new device after another, with `fault` at each call in turn. The results
/// must be those of a play without faults, or the error a typed one, and nothing may leak.
void sweep(const Scenario& scenario, Fault fault, const std::function<Device()>& open,
           const SweepOptions& options = {});

}  // namespace weft::testing
