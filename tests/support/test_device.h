#pragma once

#include <weft/array.h>

#include <memory>
#include <span>

#include "compiler/compile.h"

namespace weft::runtime {
class Runtime;
}

namespace weft::testing {

/// A GPU backend whose buffers start full of poison, so that an element that no kernel wrote shows,
/// and end in a guard, so that a stray write does.
class TestDevice {
 public:
  explicit TestDevice(const std::string& backend);

  /// One for each of `backends_under_test`.
  static const std::vector<TestDevice>& all();

  const std::string& backend() const { return backend_; }
  const Target& target() const;

  /// Throws an Internal error if a kernel wrote beyond the room that the plan asked for.
  std::vector<Array> run(compiler::Compilation compilation, std::span<const Array> inputs,
                         std::span<const Array> weights, const SymbolValues& sizes) const;

 private:
  std::string backend_;
  std::shared_ptr<runtime::Runtime> runtime_;
};

}  // namespace weft::testing
