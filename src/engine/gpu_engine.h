// The GPU engine's own parts, for the tuner and for a front that may not wait.
#pragma once

#include "engine/engine.h"
#include "runtime/workspace.h"

namespace weft::api {

std::shared_ptr<Engine> make_gpu_engine(runtime::RuntimePtr runtime);

/// `stored` must be a GPU engine's.
const runtime::Value& value_of(const Stored& stored);
Stored to_stored(runtime::Value value);
/// `module` must be a GPU engine's.
runtime::Workspace& workspace_of(Module& module);

}  // namespace weft::api
