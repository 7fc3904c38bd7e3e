// All the JSON that the commands read and write. The output is ASCII.
#pragma once

#include <weft/explain.h>
#include <weft/verify.h>

#include <string>
#include <vector>

#include "compare.h"
#include "reports.h"

namespace weft::cli {

std::string bench_json(const BenchReport& report);
std::string profile_json(const ProfileReport& report);
std::string tune_json(const DeviceInfo& device, const TuneResult& result);
std::string verify_json(const DeviceInfo& device, const VerifyResult& result);
std::string explain_json(const Explanation& explanation, bool with_shaders);

/// In the Trace Event format, which Perfetto opens.
std::string trace_json(const DeviceInfo& device, const std::vector<Measurement>& dispatches);

/// Reads a test's data.json. Tolerances that it leaves out keep their defaults.
Tolerance read_tolerance(const std::string& path);

}  // namespace weft::cli
