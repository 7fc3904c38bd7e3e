// Recorder: turns a plan into command batches, and caches the batches and their bindings by
// launches and buffers.
#pragma once

#include "base/lru_cache.h"
#include "runtime/allocation.h"
#include "runtime/layout.h"

namespace weft::runtime {

/// Sizes that change only the uniforms, as a growing KV cache's do, share a batch. The caller holds
/// the runtime's lock.
class Recorder {
 public:
  /// `plan` must outlive the recorder, and its programs be in the runtime's cache.
  Recorder(RuntimePtr runtime, const plan::Plan& plan);

  /// Makes `sizes` the current ones. The result is valid until the next call.
  const Layout& select(const SymbolValues& sizes);
  /// The batch for the current sizes and these places, one for each slot. Submit it before the next
  /// call, because all batches share one uniform buffer.
  const device::BatchPtr& batch(std::span<const Place> slots);

 private:
  /// The id and the offset of each range.
  using Key = std::vector<std::pair<uint64_t, int64_t>>;

  template <typename T>
  using ByRanges = LruCache<std::pair<Key, T>>;

  struct Sized {
    SymbolValues sizes;
    Layout layout;
  };

  struct Recorded {
    std::vector<Layout::Launch> launches;
    ByRanges<device::BatchPtr> batches;
  };

  template <typename T, typename Make>
  static const T& look_up(ByRanges<T>& cache, std::span<const device::Range> ranges,
                          const Make& make);

  void write_uniforms();
  device::BatchPtr record(std::span<const Place> slots);
  device::Range range_of(const plan::Binding& binding, std::span<const Place> slots) const;
  device::BindingPtr bind(const Layout::Launch& launch, std::span<const Place> slots);

  RuntimePtr runtime_;
  const plan::Plan& plan_;
  LayoutFormula formula_;
  std::vector<device::ProgramPtr> programs_;
  std::vector<ByRanges<device::BindingPtr>> bindings_;  // For each dispatch.
  LruCache<Sized> sized_;
  LruCache<Recorded> recorded_;
  Sized* current_ = nullptr;
  std::optional<Allocation> uniforms_;
  bool uniforms_are_current_ = false;
};

}  // namespace weft::runtime
