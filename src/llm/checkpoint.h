// Checkpoint: a language model's settings and tensors, in one form for every file format.
#pragma once

#include <weft/array.h>
#include <weft/llm_types.h>

#include <map>

#include "graph/ops/rotary.h"
#include "llm/rope.h"

namespace weft::llm {

/// What a model's tensors do not tell. They do tell which layers attend, recur or have experts, and
/// which norms and biases there are.
struct Config {
  struct Layer {
    int64_t window = 0;              // How many tokens a query sees, itself included. Zero for all.
    std::optional<size_t> rope = 0;  // A position in `ropes`.
  };

  std::string architecture;
  std::vector<Layer> layers;
  int64_t context = 0;
  double epsilon = 0;
  bool scales_embedding = false;  // By the square root of the width.
  bool uses_gelu = false;         // Or else SiLU.
  double logit_softcap = 0;

  int64_t heads = 0;
  int64_t cached_heads = 0;
  int64_t head_size = 0;
  double attention_scale = 0;
  bool gates_attention = false;  // Each head's queries are followed by a gate for its result.
  std::vector<Rope> ropes;
  ops::RotaryLayout rotary_layout = ops::RotaryLayout::Halves;

  int64_t chosen_experts = 0;
  bool normalises_routing = true;

  // The gated delta rule's keys.
  int64_t key_heads = 0;
  int64_t key_size = 0;

  // Where the formats differ in what they store.
  double norm_offset = 0;          // Added to the weights of norms.
  bool stores_log_rates = false;   // Decay rates are `-exp` of their tensor.
  bool tiles_value_heads = false;  // Value heads take the key heads in turn, and not in runs.
};

struct StoredTensor {
  Shape shape;
  std::string_view format;  // A block format of ggml, or empty.
  /// Floats of that shape, or else each row's blocks as uint8. A stack of experts may instead have
  /// an array for each.
  std::vector<Array> parts;
};

struct Checkpoint {
  std::string name;  // What errors call it.
  Config config;
  std::map<std::string, StoredTensor, std::less<>> tensors;  // By the names that GGUF gives them.
  Tokens stop_tokens;
  std::function<TextFormat()> text_format;
};

/// Throws Unsupported unless `architecture` is among the `known`.
void check_architecture(std::string_view architecture, std::span<const std::string_view> known);

}  // namespace weft::llm
