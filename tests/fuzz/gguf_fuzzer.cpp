// A GGUF file, from its header to its tokenizer and the graph of a step.
#include "fuzz/reader_harness.h"
#include "llm/gguf_checkpoint.h"
#include "llm/source.h"
#include "llm/tiny_gguf.h"

namespace weft::fuzz {

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  Seeds(*argc, *argv).add(testing::tiny_gguf());
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const formats::Bytes file = bytes_of(data, size);
  const auto array = [&](DType dtype, const Shape& shape, uint64_t offset, size_t length) {
    require(offset <= size && length <= size - offset, "a tensor lies outside the file");
    return Array::borrow(dtype, shape, file.subspan(offset, length), nullptr);
  };
  const auto checkpoint = attempt([&] {
    formats::Gguf header = formats::decode_gguf(file, size).value();
    llm::later_splits("model-00001-of-00002.gguf", header);
    return llm::read_gguf_checkpoint("model", {{std::move(header), size, array}});
  });
  if (!checkpoint) return 0;
  attempt([&] { return checkpoint->text_format(); });
  attempt([&] { return llm::Source(*checkpoint, {1, 4, 64, DType::F16}, "", true).vocabulary(); });
  return 0;
}

}  // namespace weft::fuzz
