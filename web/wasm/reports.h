// Converts Weft's results and errors to JSON that matches the TypeScript types of web/src.
#pragma once

#include <weft/device_info.h>
#include <weft/error.h>
#include <weft/measure.h>
#include <weft/model_info.h>

#include "web/wasm/json.h"

namespace weft::web {

/// Hands JavaScript an Event of web/src/session.ts.
void emit(std::string_view type, const Json& value);

Json error_json(ErrorKind kind, std::string_view message);
/// The exception that is being handled.
Json current_error();
/// Refers to the elements by their address.
Json to_json(const Array& array);
Json to_json(const Progress& progress);
Json to_json(const DeviceInfo& info);
Json to_json(const ModelInfo& info);
Json to_json(const MemoryTracker& memory);
Json to_json(const PerformanceMonitor& monitor);

}  // namespace weft::web
