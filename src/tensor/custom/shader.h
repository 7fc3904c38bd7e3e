// What Kernel, Pipeline and Buffer share.
#pragma once

#include <weft/kernel.h>

#include "base/plan.h"
#include "runtime/runtime.h"

namespace weft::api::custom {

/// Throws, naming the fix, unless `device` takes WGSL.
runtime::RuntimePtr wgsl_runtime(const Device& device, std::string_view subject);

/// Compiles a user's shader, unless the runtime has it. Its error names the user's line.
device::ProgramPtr compile_shader(runtime::Runtime& runtime, const plan::Program& program,
                                  std::string_view subject);

/// Throws unless the device can start so many workgroups.
void check_workgroups(const Extent& workgroups, const Target& target, std::string_view subject);

/// ASCII letters, digits and underscores, of which the first is no digit.
bool is_identifier(std::string_view text);

}  // namespace weft::api::custom
