#include "web/wasm/reports.h"

#include <new>

#include "web/wasm/imports.h"

namespace weft::web {
namespace {

Json axis_json(const AxisInfo& axis) { return axis.size ? Json(*axis.size) : Json(axis.name); }

Json value_json(const ValueInfo& value) {
  return Json::object({
      {"name", value.name},
      {"dtype", value.other_type.empty() ? Json(name_of(value.dtype)) : Json()},
      {"shape", value.shape ? Json::array(*value.shape, axis_json) : Json()},
  });
}

Json usage_json(const MemoryUsage& usage) {
  return Json::object({
      {"label", usage.label},
      {"allocations", usage.allocations},
      {"currentBytes", usage.current_bytes},
      {"peakBytes", usage.peak_bytes},
  });
}

Json measurement_json(const Measurement& measurement) {
  return Json::object({
      {"name", measurement.name},
      {"kind", measurement.kind},
      {"sources", Json::array(measurement.sources)},
      {"startMs", measurement.start_ms},
      {"durationMs", measurement.duration_ms()},
      {"workgroups", Json::array(measurement.workgroups)},
      {"bytes", measurement.bytes},
      {"flops", measurement.flops},
  });
}

Json totals_json(const Statistics& totals) {
  return Json::object({
      {"name", totals.name},
      {"count", totals.count},
      {"totalMs", totals.total_ms},
      {"minMs", totals.min_ms},
      {"maxMs", totals.max_ms},
      {"bytes", totals.bytes},
      {"flops", totals.flops},
  });
}

}  // namespace

void emit(std::string_view type, const Json& value) {
  weft_event(Json::object({{"type", type}, {"value", value}}).c_str());
}

Json error_json(ErrorKind kind, std::string_view message) {
  return Json::object({{"kind", static_cast<int>(kind)}, {"message", message}});
}

Json current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error_json(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return error_json(ErrorKind::OutOfMemory, "WebAssembly's memory is full");
  } catch (const std::exception& error) {
    return error_json(ErrorKind::Internal, error.what());
  }
}

Json to_json(const Array& array) {
  return Json::object({
      {"dtype", name_of(array.dtype())},
      {"shape", Json::array(array.shape())},
      {"address", reinterpret_cast<uintptr_t>(array.bytes().data())},
      {"size", array.bytes().size()},
  });
}

Json to_json(const Progress& progress) {
  return Json::object(
      {{"stage", progress.stage}, {"done", progress.done}, {"total", progress.total}});
}

Json to_json(const DeviceInfo& info) {
  const auto limit_json = [](const auto& limit) {
    return Json::array(std::array{Json(limit.first), Json(limit.second)});
  };
  return Json::object({
      {"name", info.name},
      {"isSoftware", !info.is_hardware()},
      {"limits", Json::array(info.limits, limit_json)},
      {"features", Json::array(info.features)},
  });
}

Json to_json(const ModelInfo& info) {
  return Json::object({
      {"inputs", Json::array(info.inputs, value_json)},
      {"overridableInputs", Json::array(info.overridable_inputs, value_json)},
      {"outputs", Json::array(info.outputs, value_json)},
  });
}

Json to_json(const MemoryTracker& memory) {
  return Json::object({
      {"currentBytes", memory.current_bytes()},
      {"peakBytes", memory.peak_bytes()},
      {"usage", Json::array(memory.usage(), usage_json)},
  });
}

Json to_json(const PerformanceMonitor& monitor) {
  return Json::object({
      {"kernels", Json::array(monitor.statistics(), totals_json)},
      {"history", Json::array(monitor.history(), measurement_json)},
  });
}

}  // namespace weft::web
