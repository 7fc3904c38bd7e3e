#include "engine/native/tuning_cache.h"

#include <sstream>

#include "base/disk_cache.h"
#include "base/error.h"
#include "base/os/files.h"
#include "base/os/path.h"
#include "base/text.h"

namespace weft::engine {
namespace {

constexpr int64_t kMaxStoredBytes = int64_t{16} << 20;

}  // namespace

std::string identity_of(const DeviceInfo& device) {
  const auto limit = [](const auto& each) { return fmt::format("{}={}", each.first, each.second); };
  return fmt::format("{}\n{}\n{}\n{}\n{}", device.backend, device.name, device.driver,
                     join(device.limits, " ", limit), join(device.features, " "));
}

TuningCache::TuningCache(const DeviceInfo& device, uint32_t version)
    : folder_(cache_folder("tuning")), identity_(identity_of(device)), version_(version) {}

// Each line has a key, a tab and a candidate.
TunedChoices TuningCache::load() const {
  std::istringstream lines(
      DiskCache(folder_, version_, kMaxStoredBytes).load(identity_).value_or(""));
  TunedChoices winners;
  for (std::string key, name; std::getline(lines, key, '\t') && std::getline(lines, name);) {
    winners[key] = name;
  }
  return winners;
}

bool TuningCache::update(const std::function<void(TunedChoices&)>& change) const {
  if (folder_.empty()) return false;
  std::error_code ignored;
  std::filesystem::create_directories(native_path(folder_), ignored);
  const FolderLock lock(folder_);  // Readers need no lock, as a file is replaced whole.
  TunedChoices winners = load();
  change(winners);
  std::string lines;
  for (const auto& [key, name] : winners) lines += fmt::format("{}\t{}\n", key, name);
  return DiskCache(folder_, version_, kMaxStoredBytes).store(identity_, lines);
}

void TuningCache::clear() const {
  if (load().empty() || update([](TunedChoices& winners) { winners.clear(); })) return;
  fail(ErrorKind::InvalidFile, "cannot forget the tuning, as {} cannot be written", folder_);
}

}  // namespace weft::engine
