// The subcommands of `weft`, and their parsed flags.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft::cli {

struct DeviceFlags {
  std::string backend = "auto";
  std::optional<int> adapter;
  std::string power = "high";
  bool default_limits = false;
  bool untuned = false;
};

struct PictureFlags {
  std::string size;    ///< As "224x224".
  std::string layout;  ///< "nchw" or "nhwc"; if empty, the model's input tells.
  int64_t resize = 0;
  std::optional<float> scale;
  std::vector<float> mean = {0};
  std::vector<float> stddev = {1};
  std::vector<float> background;
};

/// The command line. Each command reads the flags that command_line.cpp declares for it.
struct Flags {
  std::string model;
  DeviceFlags device;
  std::string precision = "f32";
  std::vector<std::string> inputs;  ///< Each as "[NAME=]FILE".
  std::vector<std::string> shapes;  ///< Each as "[NAME=]1x128".
  std::vector<std::string> ranges;  ///< Each as "AXIS=MIN..MAX".
  PictureFlags picture;
  std::string output;
  std::string labels;
  int iterations = 20;
  int warmup = 3;
  double budget = 60;
  bool forget = false;
  bool test = false;
  double tolerance_scale = 1;
  bool json = false;
  std::string trace;
  bool passes = false;
  bool source = false;
  std::vector<std::string> folders;
  std::optional<double> rtol;
  std::optional<double> atol;
};

/// Each returns the exit status, or throws.
int run_command(const Flags& flags);
int compile_command(const Flags& flags);
int bench_command(const Flags& flags);
int profile_command(const Flags& flags);
int tune_command(const Flags& flags);
int explain_command(const Flags& flags);
int check_command(const Flags& flags);
int verify_command(const Flags& flags);
int devices_command(const Flags& flags);
int info_command(const Flags& flags);

}  // namespace weft::cli
