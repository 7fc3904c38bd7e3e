// What the fuzzers of the file readers share.
#pragma once

#include <weft/io.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>

#include "base/os/platform.h"
#include "base/printable.h"
#include "formats/bytes.h"
#include "formats/data_file.h"
#include "support/scratch_folder.h"

namespace weft::fuzz {

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", what);
  std::abort();
}

inline formats::Bytes bytes_of(const uint8_t* data, size_t size) {
  return std::as_bytes(std::span(data, size));
}

/// Its result, or nothing if it refuses properly. Any other exception ends the process.
template <typename Read>
auto attempt(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    require(error.kind() != ErrorKind::Internal, error.what());
    require(printable(error.what()) == error.what(), "a message is not one line of text");
    return std::nullopt;
  }
}

inline bool same(const Array& a, const Array& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         formats::as_text(a.bytes()) == formats::as_text(b.bytes());
}

/// What the rest of Weft takes for granted.
inline void check_sound(const Array& array) {
  auto stride = static_cast<int64_t>(size_of(array.dtype()));
  for (const int64_t extent : array.shape()) {
    require(extent >= 0 && !multiply_overflows(stride, std::max<int64_t>(extent, 1), stride),
            "a shape overflows");
  }
  const auto is_flag = [](std::byte value) { return value <= std::byte{1}; };
  require(array.dtype() != DType::Bool || std::ranges::all_of(array.bytes(), is_flag),
          "a bool is neither 0 nor 1");
}

/// Arrays of several types and ranks, to be saved as seeds.
inline NamedArrays sample_arrays() {
  return {{"flags", Array({3}, std::vector{true, false, true})},
          {"a/half", Array({2, 1}, std::vector{0.5F, -3.0F}).astype(DType::F16)},
          {"scalar", Array({}, std::vector<int64_t>{7})},
          {"empty", Array({2, 0}, std::vector<float>())}};
}

/// Adds seeds to the corpus, which is the last folder on the command line.
class Seeds {
 public:
  Seeds(int argc, char** argv) {
    for (int i = 1; i < argc; ++i) {
      if (std::error_code absent; std::filesystem::is_directory(argv[i], absent)) folder_ = argv[i];
    }
  }

  void add(std::string_view contents) {
    if (folder_.empty()) return;
    std::ofstream(fmt::format("{}/seed-{}", folder_, count_++), std::ios::binary) << contents;
  }

  void add_data_file(const std::string& name) { add(testing::read_file(testing::data_file(name))); }

  /// The file that `save` writes at the path that it is given.
  template <typename Save>
  void add_saved(Save save) {
    const testing::ScratchFolder scratch;
    save(scratch.path("seed"));
    add(testing::read_file(scratch.path("seed")));
  }

 private:
  std::string folder_;
  int count_ = 0;
};

// NOLINTBEGIN(readability-identifier-naming): libFuzzer finds them by name.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv);
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
// NOLINTEND(readability-identifier-naming)

}  // namespace weft::fuzz
