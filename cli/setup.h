// Opens the device and loads the model that the flags name.
#pragma once

#include <weft/model.h>

#include <chrono>
#include <string>

#include "commands.h"

namespace weft::cli {

/// Tells the user if `auto` finds no GPU.
Device open_device(const DeviceFlags& flags);

/// Both show progress. Compiling waits for the first run, so that a bad input is reported at once.
ModelOptions model_options(const Flags& flags);
Model load_model(const std::string& path, const Device& device, const Flags& flags);

class Stopwatch {
 public:
  double elapsed_ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

}  // namespace weft::cli
