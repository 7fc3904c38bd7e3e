// Whatever is read as a .npy file must be sound, and survive being written and read again.
#include "formats/npy.h"
#include "formats/zip.h"
#include "fuzz/reader_harness.h"

namespace weft::fuzz {

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  Seeds seeds(*argc, *argv);
  const std::string archive = testing::read_file(testing::data_file("stored.npz"));
  for (const formats::ZipMember& member : formats::list_zip(formats::as_bytes(archive))) {
    seeds.add(formats::as_text(member.packed));
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto array = attempt([&] { return formats::decode_npy(bytes_of(data, size)); });
  if (!array) return 0;
  check_sound(*array);
  const formats::EncodedNpy npy = formats::encode_npy(*array);
  const std::string again = npy.header + std::string(formats::as_text(npy.array.bytes()));
  require(same(formats::decode_npy(formats::as_bytes(again)), *array),
          "the array changed when written again");
  return 0;
}

}  // namespace weft::fuzz
