#include "formats/safetensors.h"
#include "fuzz/reader_harness.h"

namespace weft::fuzz {
namespace {

void read_safetensors(formats::Bytes file) {
  const auto contents = attempt([&] { return formats::decode_safetensors(file, nullptr); });
  if (!contents) return;
  size_t total = 8 + formats::ByteReader(file).integer(8);
  for (const auto& [name, array] : contents->arrays) {
    check_sound(array);
    const formats::Bytes bytes = array.bytes();
    require(bytes.data() >= file.data() && bytes.data() + bytes.size() <= file.data() + file.size(),
            "an array lies outside the file");
    total += bytes.size();
  }
  require(total == file.size(), "the arrays do not add up to the file");
}

}  // namespace

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  Seeds seeds(*argc, *argv);
  seeds.add_saved([](const std::string& path) { save_safetensors(path, sample_arrays()); });
  seeds.add_saved([](const std::string& path) {
    save_safetensors(path, {{"\"\n", Array({1}, std::vector{1.0F})}}, {{"epoch", "3"}});
  });
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const formats::Bytes file = bytes_of(data, size);
  read_safetensors(file);

  // Again with the header's length made right, which most mutations of the header break.
  if (size < 8) return 0;
  const std::string_view rest = formats::as_text(file.subspan(8));
  std::string mended;
  formats::append_integer(mended, rest.find_first_not_of(' ', rest.rfind('}') + 1), 8);
  read_safetensors(formats::as_bytes(mended.append(rest)));
  return 0;
}

}  // namespace weft::fuzz
