#include "base/plan.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"
#include "base/too_large.h"

namespace weft::plan {

std::string Plan::describe(const Dispatch& dispatch) const {
  const std::string kernel = "kernel " + programs[dispatch.program].name;
  return dispatch.sources.empty() ? kernel : fmt::format("{} ({})", kernel, dispatch.sources[0]);
}

void check_operand_sizes(const Plan& plan, const SymbolValues& sizes, const Target& target) {
  for (const Dispatch& dispatch : plan.dispatches) {
    for (const auto* operands : {&dispatch.writes, &dispatch.reads}) {
      for (const Operand& operand : *operands) {
        const int64_t bytes = operand.bytes().evaluate(sizes);
        const bool is_storable = bytes <= target.max_tensor_bytes();
        if (is_storable && (bytes <= target.max_binding_bytes || operand.bytes().constant()))
          continue;
        const Shape shape = evaluate(operand.shape, sizes);
        throw TooLarge(
            fmt::format("a {}{} tensor of {} takes {} bytes, but {} at most {}",
                        name_of(operand.dtype), list_of(shape), plan.describe(dispatch), bytes,
                        is_storable ? "the device binds" : "a tensor on the device takes",
                        is_storable ? target.max_binding_bytes : target.max_tensor_bytes()),
            shape, operands == &dispatch.writes ? dispatch.last_source() : "");
      }
    }
  }
}

Dims symbolic_operand_bytes(const Plan& plan, const Target& target) {
  std::unordered_set<Dim, DimHash> distinct;
  for (const Dispatch& dispatch : plan.dispatches) {
    for (const auto* operands : {&dispatch.writes, &dispatch.reads}) {
      for (const Operand& operand : *operands) {
        const Dim bytes = operand.bytes();
        if (!bytes.constant() && bytes.bounds().max > target.max_binding_bytes)
          distinct.insert(bytes);
      }
    }
  }
  return {distinct.begin(), distinct.end()};
}

bool outgrows_binding(const Dims& bytes, const SymbolValues& sizes, const Target& target) {
  const int64_t largest = bytes.empty() ? 0 : std::ranges::max(evaluate(bytes, sizes));
  return largest > target.max_binding_bytes && largest <= target.max_tensor_bytes();
}

}  // namespace weft::plan
