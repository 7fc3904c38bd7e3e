// The provider's options, as a session gives them.
#pragma once

#include <weft/precision.h>

#include <optional>

#include "provider/api.h"

namespace weft::provider {

struct Options {
  std::string device;
  std::optional<int> adapter;
  Precision precision = Precision::F32;
};

/// The device and the adapter default to those in `metadata`, which is of the chosen OrtEpDevice.
/// Throws on an unknown name or value.
Options read_options(const OrtSessionOptions* session, const OrtKeyValuePairs* metadata);

}  // namespace weft::provider
