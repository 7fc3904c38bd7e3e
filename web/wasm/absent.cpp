// The entry points of what no browser can reach, whose sources cmake/Web.cmake leaves out.

#include "base/error.h"
#include "compiler/codegen/templates.h"
#include "graph/ir/print.h"
#include "graph/ir/verify.h"
#include "compiler/kernel/verify.h"
#include "compiler/render/spirv.h"
#include "compiler/schedule/schedule.h"

namespace weft {
namespace {

[[noreturn]] void absent() { internal_error("this part of Weft is not in the web build"); }

}  // namespace

// Only Vulkan takes SPIR-V, and has matrix units.
std::string render::spirv(const kernel::Kernel&) { absent(); }
void codegen::emit_matrix_matmul(const Context&, const MatrixTiling&) { absent(); }
void codegen::emit_matrix_attention(const Context&, const MatrixAttentionTiles&) { absent(); }

// Only an environment variable asks for the verifiers.
void ir::verify(const Graph&) { absent(); }
void schedule::verify(const Schedule&, const Target&) { absent(); }
void kernel::verify(const Kernel&, const Target&) { absent(); }

// Only `explain` asks for listings.
std::string ir::to_string(const Graph&) { absent(); }
std::string schedule::to_string(const Schedule&, const ir::Graph&) { absent(); }

}  // namespace weft
