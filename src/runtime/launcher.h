// Launcher: appends each dispatch's launches and uniforms to a layout. It slices grids and cuts
// submissions so that none is longer than the target's watchdog allows.
#pragma once

#include "runtime/layout.h"

namespace weft::runtime {

class Launcher {
 public:
  using Grid = std::array<int64_t, 3>;

  /// A plan::Dispatch, evaluated.
  struct Dispatch {
    size_t index;
    Grid grid;
    std::span<const int32_t> uniforms;
    int64_t repeats;
    int64_t work;
    bool is_sliceable;
  };

  Launcher(Layout& layout, const Target& target) : layout_(layout), target_(target) {}

  void add(const Dispatch& dispatch);

 private:
  /// Returns a launch that has only its dispatch and its range of the uniforms.
  Layout::Launch add_uniforms(const Dispatch& dispatch);
  /// Covers the grid with launches of at most so many workgroups.
  void add_slices(const Dispatch& dispatch, int64_t most_workgroups);

  Layout& layout_;
  const Target& target_;
  int64_t submitted_ = 0;  // The work of the last submission so far.
};

}  // namespace weft::runtime
