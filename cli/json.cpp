#include "json.h"

#include <nlohmann/json.hpp>

#include "terminal.h"
#include "text_file.h"

namespace weft::cli {
namespace {

using Json = nlohmann::ordered_json;

/// A model's names need not be UTF-8, so bytes that are not become U+FFFD.
std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Json device_fields(const DeviceInfo& device) {
  return {
      {"device", device.name}, {"backend", device.backend}, {"device_kind", name_of(device.kind)}};
}

Json statistics_fields(const ModelStatistics& statistics) {
  return {{"dispatches", statistics.dispatches},
          {"programs", statistics.programs},
          {"tuned_decisions", statistics.tuned_decisions},
          {"peak_bytes", statistics.peak_bytes},
          {"weight_bytes", statistics.weight_bytes},
          {"live_activation_bytes", statistics.live_activation_bytes}};
}

template <typename Item, typename ToJson>
Json array_of(const std::vector<Item>& items, ToJson to_json) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(to_json(item));
  return array;
}

Json operand_json(const OperandInfo& operand) {
  return {{"buffer", operand.buffer}, {"dtype", name_of(operand.dtype)}, {"shape", operand.shape}};
}

Json kernel_profile_json(const KernelProfile& kernel) {
  return {{"name", kernel.dispatch.name},
          {"kind", kernel.dispatch.kind},
          {"mean_ms", kernel.totals.mean_ms()},
          {"gflops", kernel.totals.gigaflops_per_second()},
          {"gbps", kernel.totals.gigabytes_per_second()},
          {"roofline_share", kernel.roofline_share},
          {"workgroups", kernel.dispatch.workgroups},
          {"sources", kernel.dispatch.sources}};
}

Json memory_json(const MemoryUsage& usage) {
  return {{"label", usage.label},
          {"allocations", usage.allocations},
          {"current_bytes", usage.current_bytes},
          {"peak_bytes", usage.peak_bytes}};
}

Json trial_json(const TuneTrial& trial) {
  return {
      {"key", trial.key},         {"candidate", trial.candidate}, {"rank", trial.rank},
      {"time_us", trial.time_us}, {"kernel_us", trial.kernel_us}, {"dispatches", trial.dispatches}};
}

Json change_json(const TuneChange& change) {
  return {{"before", trial_json(change.before)}, {"after", trial_json(change.after)}};
}

Json finding_json(const Finding& finding) {
  return {{"kind", name_of(finding.kind)}, {"nodes", finding.nodes},
          {"kernel", finding.kernel},      {"count", finding.count},
          {"elements", finding.elements},  {"max_error", finding.max_error},
          {"message", finding.message}};
}

Json output_error_json(const OutputError& output) {
  return {{"name", output.name},
          {"relative_error", output.relative_error},
          {"max_error", output.max_error}};
}

Json trace_event(const Measurement& dispatch) {
  return {{"name", dispatch.name},
          {"cat", dispatch.kind},
          {"ph", "X"},
          {"ts", dispatch.start_ms * 1000},
          {"dur", dispatch.duration_ms() * 1000},
          {"pid", 1},
          {"tid", 1},
          {"args",
           {{"sources", dispatch.sources},
            {"workgroups", dispatch.workgroups},
            {"bytes", dispatch.bytes},
            {"flops", dispatch.flops}}}};
}

}  // namespace

std::string bench_json(const BenchReport& report) {
  Json json = device_fields(report.device);
  json.update({{"inputs", report.inputs},
               {"iterations", report.times.times_ms.size()},
               {"median_ms", report.times.median_ms},
               {"mean_ms", report.times.mean_ms},
               {"min_ms", report.times.min_ms},
               {"max_ms", report.times.max_ms},
               {"first_result_ms", report.first_result_ms}});
  json.update(statistics_fields(report.statistics));
  return dump(json);
}

std::string profile_json(const ProfileReport& report) {
  Json json = device_fields(report.device);
  json.update({{"iterations", report.iterations},
               {"total_ms", report.total_ms},
               {"peak_gbps", report.roofline.gigabytes_per_second},
               {"peak_gflops", report.roofline.gigaflops_per_second},
               {"peak_tensor_core_gflops", report.roofline.tensor_core_gigaflops_per_second},
               {"roofline_share", report.roofline_share},
               {"kernels", array_of(report.kernels, kernel_profile_json)},
               {"memory", array_of(report.memory, memory_json)}});
  json.update(statistics_fields(report.statistics));
  return dump(json);
}

std::string tune_json(const DeviceInfo& device, const TuneResult& result) {
  Json json = device_fields(device);
  json.update({{"default_ms", result.default_ms},
               {"tuned_ms", result.tuned_ms},
               {"complete", result.complete},
               {"changes", array_of(result.changes, change_json)},
               {"trials", array_of(result.trials, trial_json)}});
  return dump(json);
}

std::string verify_json(const DeviceInfo& device, const VerifyResult& result) {
  Json json = device_fields(device);
  json.update({{"passed", result.passed()},
               {"kernels", result.kernels},
               {"unchecked_kernels", result.unchecked_kernels},
               {"findings", array_of(result.findings, finding_json)},
               {"absorbed", array_of(result.absorbed, finding_json)},
               {"outputs", array_of(result.outputs, output_error_json)}});
  return dump(json);
}

std::string explain_json(const Explanation& explanation, bool with_shaders) {
  const auto kernel_json = [&](const KernelInfo& kernel) {
    Json json = {{"name", kernel.name},
                 {"kind", kernel.kind},
                 {"inputs", array_of(kernel.reads, operand_json)},
                 {"outputs", array_of(kernel.writes, operand_json)},
                 {"sources", kernel.sources},
                 {"workgroups", kernel.workgroups},
                 {"flops", kernel.flops}};
    if (!kernel.tuned.empty()) json["tuned"] = kernel.tuned;
    if (with_shaders) json["shader"] = kernel.shader;
    return json;
  };
  const auto pass_json = [](const PassListing& pass) -> Json {
    return {{"pass", pass.pass}, {"listing", pass.listing}};
  };
  return dump({{"kernels", array_of(explanation.kernels, kernel_json)},
               {"load_kernels", array_of(explanation.load_kernels, kernel_json)},
               {"ends_at", explanation.ends_at},
               {"passes", array_of(explanation.passes, pass_json)}});
}

std::string trace_json(const DeviceInfo& device, const std::vector<Measurement>& dispatches) {
  return dump({{"displayTimeUnit", "ms"},
               {"otherData", device_fields(device)},
               {"traceEvents", array_of(dispatches, trace_event)}},
              /*indent=*/-1);
}

Tolerance read_tolerance(const std::string& path) {
  const Json json = Json::parse(read_text_file(path), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) fail("{}: not a JSON object", path);
  const auto read = [&](const char* key, double& value) {
    if (!json.contains(key)) return;
    if (!json[key].is_number() || json[key].get<double>() < 0) {
      fail("{}: \"{}\" must be a number of at least 0", path, key);
    }
    value = json[key].get<double>();
  };
  Tolerance tolerance;
  read("rtol", tolerance.relative);
  read("atol", tolerance.absolute);
  return tolerance;
}

}  // namespace weft::cli
