// The kernel IR's verifier.
#pragma once

#include "base/target.h"
#include "compiler/kernel/kernel.h"

namespace weft::kernel {

/// Throws an internal error unless values are defined before use and well typed, barriers are in
/// uniform control flow, and the kernel is within the target's limits.
void verify(const Kernel& kernel, const Target& target);

}  // namespace weft::kernel
