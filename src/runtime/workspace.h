// Workspace: the constants and scratch memory that the plans of one model share. A constant stays
// on the device for as long as an executor uses it.
#pragma once

#include <map>

#include "runtime/executor.h"

namespace weft::runtime {

class Workspace {
 public:
  explicit Workspace(RuntimePtr runtime);

  /// Compiles the programs, and puts the constants on the device. `weights` and `folded` are
  /// indexed by the Weight and Folded slots. `lookup_tables` lists the weights that are
  /// Purpose::LookupTable, as is whatever is folded from them.
  std::unique_ptr<Executor> load(plan::Plan plan, std::span<const plan::Constant> folded = {},
                                 std::span<const Array> weights = {},
                                 const ProgressCallback& on_progress = {},
                                 std::span<const int64_t> lookup_tables = {});

  Runtime& runtime() const { return *runtime_; }
  /// Executors share the scratch memory, so it may outlive the workspace.
  const std::shared_ptr<Scratch>& scratch() const { return scratch_; }

 private:
  class Loader;

  RuntimePtr runtime_;
  std::shared_ptr<Scratch> scratch_;
  std::map<int64_t, std::weak_ptr<const Value>> weights_;
  std::map<const void*, std::weak_ptr<const Value>> folded_;  // A value keeps its key alive.
};

}  // namespace weft::runtime
