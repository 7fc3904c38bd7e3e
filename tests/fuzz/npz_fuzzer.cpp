#include "api/formats/npz.h"
#include "fuzz/reader_harness.h"

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  using namespace weft;
  fuzz::Seeds seeds(*argc, *argv);
  for (const char* name : {"stored.npz", "deflated.npz", "streamed.npz"}) seeds.add_data_file(name);
  seeds.add_saved([](const std::string& path) { save_npz(path, fuzz::sample_arrays()); });
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weft;
  constexpr size_t kBestDeflateRatio = 1032;
  const auto read = [&] { return formats::decode_npz(fuzz::bytes_of(data, size)); };
  size_t total = 0;
  for (const auto& [name, array] : fuzz::attempt(read).value_or(NamedArrays())) {
    fuzz::check_sound(array);
    total += array.bytes().size();
  }
  fuzz::require(total <= size * kBestDeflateRatio, "members share their data");
  return 0;
}
