// Compiles and validates users' shaders, for Kernel, Pipeline and Buffer.
#pragma once

#include <weft/kernel.h>

#include "engine/native/raw.h"

namespace weft::detail::custom {

/// Throws, naming the fix, unless `device` takes WGSL.
engine::GpuEngine& wgsl_engine(const Device& device, std::string_view subject);

/// Builds a user's shader. An error names the user's line.
std::unique_ptr<engine::RawProgram> compile_shader(engine::GpuEngine& engine,
                                                   const plan::Program& program,
                                                   std::string_view subject);

/// Throws unless the device can start so many workgroups.
void check_workgroups(const Extent& workgroups, const Target& target, std::string_view subject);

/// ASCII letters, digits and underscores, of which the first is no digit.
bool is_identifier(std::string_view text);

}  // namespace weft::detail::custom
