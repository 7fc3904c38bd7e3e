// A whole language model as a GGUF file of a few kilobytes, with quantised matrices.
#pragma once

#include <bit>
#include <string>
#include <vector>

#include "formats/bytes.h"

namespace weft::testing {

class GgufWriter {
 public:
  void add(std::string_view key, uint32_t value) {
    formats::append_integer(start(key, 4), value, 4);
  }
  void add_text(std::string_view key, std::string_view value) { append_text(start(key, 8), value); }

  void add_texts(std::string_view key, const std::vector<std::string>& values) {
    formats::append_integer(start(key, 9), 8, 4);
    formats::append_integer(metadata_, values.size(), 8);
    for (const std::string& value : values) append_text(metadata_, value);
  }

  /// Of float32, or of Q8_0. Rows have 32 elements.
  void add_tensor(const std::string& name, int rows, bool is_quantised = false) {
    ++tensors_;
    append_text(infos_, name + ".weight");
    formats::append_integer(infos_, rows > 1 ? 2 : 1, 4);
    formats::append_integer(infos_, 32, 8);
    if (rows > 1) formats::append_integer(infos_, rows, 8);
    formats::append_integer(infos_, is_quantised ? 8 : 0, 4);
    formats::append_integer(infos_, data_.size(), 8);
    for (int i = 0; i < rows * 32; ++i) {
      const int number = static_cast<int>((data_.size() + i) * 2654435761U >> 8 & 15) - 8;
      if (is_quantised && i % 32 == 0) formats::append_integer(data_, 0x2c00, 2);
      const auto bits = std::bit_cast<uint32_t>(static_cast<float>(number) / 16);
      formats::append_integer(data_, is_quantised ? number : bits, is_quantised ? 1 : 4);
    }
    data_.append(-data_.size() % 32, '\0');
  }

  std::string bytes() const {
    std::string file = "GGUF";
    formats::append_integer(file, 3, 4);
    formats::append_integer(file, tensors_, 8);
    formats::append_integer(file, keys_, 8);
    file += metadata_ + infos_;
    return file.append(-file.size() % 32, '\0') + data_;
  }

 private:
  static void append_text(std::string& out, std::string_view text) {
    formats::append_integer(out, text.size(), 8);
    out += text;
  }

  std::string& start(std::string_view key, int type) {
    ++keys_;
    append_text(metadata_, key);
    formats::append_integer(metadata_, type, 4);
    return metadata_;
  }

  int keys_ = 0;
  int tensors_ = 0;
  std::string metadata_;
  std::string infos_;
  std::string data_;
};

inline std::string tiny_gguf() {
  GgufWriter writer;
  writer.add_text("general.architecture", "llama");
  writer.add("llama.block_count", 1);
  writer.add("llama.context_length", 32);
  writer.add("llama.embedding_length", 32);
  writer.add("llama.attention.head_count", 2);
  writer.add("llama.attention.layer_norm_rms_epsilon", 0);
  writer.add_text("tokenizer.ggml.model", "gpt2");
  writer.add_texts("tokenizer.ggml.tokens", {"a", "b", "ab", "c", "d", "e", "f", "g"});
  writer.add_texts("tokenizer.ggml.merges", {"a b"});
  writer.add_tensor("token_embd", 8);
  for (const char* norm : {"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"})
    writer.add_tensor(norm, 1);
  for (const char* matrix :
       {"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"}) {
    writer.add_tensor(std::string("blk.0.") + matrix, 32, true);
  }
  return writer.bytes();
}

}  // namespace weft::testing
