// The GPU engine's own values, for a front that moves them itself because it may not wait.
#pragma once

#include "api/engine.h"
#include "runtime/value.h"

namespace weft::api {

std::shared_ptr<Engine> make_gpu_engine(runtime::RuntimePtr runtime);

/// `stored` must be a GPU engine's.
const runtime::Value& value_of(const Stored& stored);
Stored to_stored(runtime::Value value);

}  // namespace weft::api
