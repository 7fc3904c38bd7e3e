#include "formats/npz.h"
#include "fuzz/reader_harness.h"

namespace weft::fuzz {

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  Seeds seeds(*argc, *argv);
  for (const char* name : {"stored.npz", "deflated.npz", "streamed.npz"}) seeds.add_data_file(name);
  seeds.add_saved([](const std::string& path) { save_npz(path, sample_arrays()); });
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kBestDeflateRatio = 1032;
  const auto read = [&] { return formats::decode_npz(bytes_of(data, size)); };
  size_t total = 0;
  for (const auto& [name, array] : attempt(read).value_or(NamedArrays())) {
    check_sound(array);
    total += array.bytes().size();
  }
  require(total <= size * kBestDeflateRatio, "members share their data");
  return 0;
}

}  // namespace weft::fuzz
