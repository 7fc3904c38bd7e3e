// The input stands as the tuner's file in the disk cache: first as it is, and then as the value
// under a right header, so that it gets past the checksum.
#include "base/disk_cache.h"
#include "base/math.h"
#include "compiler/select/choice.h"
#include "engine/native/tuning_cache.h"
#include "fuzz/reader_harness.h"

namespace weft::fuzz {
namespace {

const std::vector<std::string> kCandidates = {"tile_64x64", "tile_32x32", "rows"};

/// The one file of a store in a scratch folder.
class StoreFile {
 public:
  StoreFile() {
    setenv("WEFT_CACHE_DIR", scratch_.path("").c_str(), 1);
    store_.emplace(DeviceInfo{.backend = "vulkan", .name = "card"});
    store_->update([](TunedChoices&) {});
    path_ = std::filesystem::directory_iterator(cache_folder("tuning"))->path();
    const std::string header = contents();
    key_lines_ = header.substr(header.find('\n') + 1);
  }

  std::string contents() const { return testing::read_file(path_); }
  const engine::TuningCache& store() const { return *store_; }

  std::string header_for(std::string_view value) const {
    return fmt::format("weft cache {:08x} {:016x} {:016x}\n{}", engine::kKernelVersion,
                       value.size(), hash_text(value), key_lines_);
  }

  TunedChoices load_from(std::string_view contents) const {
    std::filesystem::remove(path_);  // Truncating would wait for the disk.
    std::ofstream(path_, std::ios::binary) << contents;
    return store_->load();
  }

 private:
  testing::ScratchFolder scratch_;
  std::optional<engine::TuningCache> store_;
  std::string path_;
  std::string key_lines_;
};

StoreFile& store_file() {
  static StoreFile file;
  return file;
}

/// Whatever is stored can only choose among the candidates that the compiler offers.
void check_decision(const TunedChoices& winners) {
  const Decision decision = selection::decide("matmul 64x128", kCandidates, winners);
  require(decision.candidates == kCandidates && decision.taken < kCandidates.size(),
          "a winner is no candidate");
  require(decision.taken == 0 || winners.at(decision.key) == kCandidates[decision.taken],
          "another than the winner was taken");
}

}  // namespace

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  Seeds seeds(*argc, *argv);
  const StoreFile& file = store_file();
  const std::string value = "attention 8x8\trows\nmatmul 64x128\ttile_32x32\n";
  require(file.load_from(file.header_for(value) + value).size() == 2, "the header changed");
  seeds.add(value);
  seeds.add(file.contents());
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const StoreFile& file = store_file();
  const std::string_view input = formats::as_text(bytes_of(data, size));
  if (!file.load_from(input).empty()) {
    const size_t header_size = file.header_for("").size();
    require(input.starts_with(file.header_for(input.substr(header_size))),
            "a damaged file was believed");
  }
  check_decision(file.load_from(file.header_for(input).append(input)));
  return 0;
}

}  // namespace weft::fuzz
