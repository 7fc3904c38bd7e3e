// The parts and EXIF orientation of pictures, a custom kernel's WGSL declarations, and names that
// are made printable. Pictures are decoded by stb_image, which has fuzzers of its own.
#include "formats/picture.h"
#include "fuzz/reader_harness.h"
#include "tensor/custom/wgsl_module.h"

namespace weft::fuzz {

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  Seeds seeds(*argc, *argv);
  for (const char* name : {"turned.jpg", "orientation5.png", "orientation6.png"}) {
    seeds.add_data_file(name);
  }
  seeds.add(R"(struct Sizes { n: u32, @align(8) scale: f32 }  // é
    @group(0) @binding(0) var<storage, read> x: array<vec4f>;
    @group(0) @binding(1u) var<storage, read_write> y: array<f32>; /* a /* b */ */
    @group(0) @binding(2) var<uniform> sizes: Sizes;
    @compute @workgroup_size(64) fn main() {})");
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const formats::Bytes file = bytes_of(data, size);
  if (formats::is_png(file) || formats::is_jpeg(file)) {
    const int orientation = formats::exif_orientation(file);
    require(orientation >= 1 && orientation <= 8, "no such orientation");
    attempt([&] {
      formats::check_complete(file);
      return true;
    });
    return 0;
  }
  const std::string text(formats::as_text(file));
  attempt([&] { return detail::custom::WgslModule("kernel", text, "main", "kernel"); });
  const std::string shown = printable(text);
  require(is_utf8(shown) && shown.find_first_of("\n\r\x1b") == std::string::npos,
          "a name is not one line of text");
  return 0;
}

}  // namespace weft::fuzz
