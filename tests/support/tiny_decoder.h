// A graph source that is not ONNX: one decoder layer with 4-bit weights and a declared cache.
#pragma once

#include "model/source.h"

namespace weft::testing {

/// Takes int32 "tokens" [1, n], and the caches "keys" and "values" [1, 2, past, 16]. Gives
/// "logits" [1, n, 2048], "next_keys" and "next_values".
class TinyDecoder final : public model::Source {
 public:
  static constexpr int64_t kVocabulary = 2048;

  TinyDecoder();

  const std::string& name() const override { return name_; }
  const ModelInfo& info() const override { return info_; }
  std::span<const Array> weights() const override { return weights_; }
  std::vector<model::State> state() const override;
  model::OrNeeded<model::Stage> build(const model::Request& request) override;

  /// The inputs for `tokens` with empty caches.
  static NamedArrays prompt(const std::vector<int32_t>& tokens);

 private:
  ir::Value add_matrix(int64_t rows);

  std::string name_ = "tiny decoder";
  ModelInfo info_;
  std::vector<Array> weights_;
  ir::Value embedding_, query_, key_, value_, output_, head_;
};

}  // namespace weft::testing
