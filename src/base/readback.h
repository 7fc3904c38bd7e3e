// An asynchronous copy of tensors from a device to the host, and the errors that travel with it.
#pragma once

#include <weft/array.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "base/error.h"

namespace weft {

/// The result of a read, or of a run that can fail. The device sets `error`, and then `known`.
struct Outcome {
  std::optional<Error> error;
  std::atomic<bool> known = false;
};

using Outcomes = std::vector<std::shared_ptr<const Outcome>>;

/// Throws the first error among the outcomes that are known.
inline void check(const Outcomes& outcomes) {
  for (const auto& outcome : outcomes) {
    if (outcome->known && outcome->error) throw Error(*outcome->error);
  }
}

/// Arrays that the device is still filling. They are valid once all the outcomes are known.
class Readback {
 public:
  explicit Readback(std::vector<Array> arrays, Outcomes outcomes = {})
      : arrays_(std::move(arrays)), outcomes_(std::move(outcomes)) {}

  bool is_ready() const {
    return std::ranges::all_of(outcomes_, [](const auto& each) { return each->known.load(); });
  }

  /// Requires `is_ready()`. Throws if a value came from a run that failed.
  const std::vector<Array>& arrays() const {
    ensure(is_ready(), "the device has not finished what was waited for");
    check(outcomes_);
    return arrays_;
  }

 private:
  std::vector<Array> arrays_;
  Outcomes outcomes_;
};

}  // namespace weft
