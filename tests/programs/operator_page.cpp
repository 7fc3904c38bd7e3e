// Prints docs/operators.md, from the importer's table.
#include <fmt/core.h>

#include <map>
#include <string>

#include "onnx/ops/table.h"

namespace {

constexpr std::string_view kIntroduction = R"(# ONNX operators

Weft imports these ops, in their forms of opsets 6 to {}. A note says what is refused, or what ONNX
leaves open. [onnx.md](onnx.md) has the types, and the limits that hold for all ops.

`./dev operators` writes this page from the table in `src/onnx/ops`.
)";

/// The ops that the reader adds to a graph; no file has them.
constexpr std::string_view kInternalDomain = "weft";

}  // namespace

int main() {
  std::map<std::string_view, std::map<std::string_view, std::string_view>> domains;
  for (const auto& [name, op] : weft::onnx::all_ops()) {
    const size_t dot = name.rfind('.');
    domains[dot == std::string_view::npos ? "ai.onnx" : name.substr(0, dot)][name.substr(dot + 1)] =
        op.note();
  }
  domains.erase(kInternalDomain);
  fmt::print(kIntroduction, weft::onnx::kNewestOpset);
  for (const auto& [domain, ops] : domains) {
    fmt::print("\n## `{}`\n\n| Op | Notes |\n|---|---|\n", domain);
    for (const auto& [name, note] : ops)
      fmt::print("| {} | {}{}|\n", name, note, note.empty() ? "" : " ");
  }
}
