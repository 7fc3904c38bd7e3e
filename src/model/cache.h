// Runs in which carried values lie in buffers with room to grow.
#pragma once

#include "engine/engine.h"

namespace weft::api {

/// As `module.prepare`, for a caller that feeds each of the `carried` outputs to its input next,
/// and gives up what that input was. The executable takes only stored values. Those that it gives
/// may go only to such executables, and to the functions below.
std::unique_ptr<Executable> prepare_growing(Module& module, const Target& target, ir::Graph graph,
                                            std::span<const ir::Donation> carried,
                                            std::span<const Array> weights,
                                            const PrepareOptions& options);

/// To read a carried value, read its buffer and take the part of that which it is.
const Stored& buffer_of(const Stored& carried);
Array part_of(const Array& buffer, const Stored& carried);

}  // namespace weft::api
