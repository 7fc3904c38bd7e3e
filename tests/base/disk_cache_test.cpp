#include "base/disk_cache.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "base/os/platform.h"
#include "support/environment.h"
#include "support/joining_thread.h"
#include "support/scratch_folder.h"

namespace weft {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::SizeIs;
using weft::testing::read_file;
using weft::testing::ScopedVariable;

class DiskCacheTest : public ::testing::Test {
 protected:
  DiskCache open(uint32_t version = 1, int64_t most_bytes = 1 << 20) const {
    return {folder_.path(""), version, most_bytes};
  }

  weft::testing::ScratchFolder folder_;
};

TEST_F(DiskCacheTest, KeepsTheLastValueOfEachKeyAndVersion) {
  const std::string binary("a\0\nb", 4);
  EXPECT_TRUE(open().store("../key", "old"));
  EXPECT_TRUE(open().store("../key", binary));
  EXPECT_TRUE(open().store("empty", ""));
  EXPECT_EQ(open().load("../key"), binary);
  EXPECT_EQ(open().load("empty"), "");
  EXPECT_EQ(open().load("other"), std::nullopt);
  EXPECT_EQ(open(2).load("empty"), std::nullopt);
  EXPECT_THAT(folder_.names(), SizeIs(2));
}

TEST_F(DiskCacheTest, IgnoresAFileThatIsCutShortOrChangedAnywhere) {
  open().store("key", "the value");
  const std::string name = folder_.names().at(0);
  const std::string whole = read_file(folder_.path(name));
  for (size_t i = 0; i < whole.size(); ++i) {
    folder_.write(name, whole.substr(0, i));
    EXPECT_EQ(open().load("key"), std::nullopt) << "cut at " << i;
    std::string changed = whole;
    changed[i] ^= 1;
    folder_.write(name, changed);
    EXPECT_EQ(open().load("key"), std::nullopt) << "changed at " << i;
  }
  EXPECT_TRUE(open().store("key", "mended"));
  EXPECT_EQ(open().load("key"), "mended");
}

TEST_F(DiskCacheTest, KeepsNothingWhereItCannotWrite) {
  for (const std::string& folder : {folder_.write("file", "") + "/cache", std::string()}) {
    DiskCache cache(folder, 1, 1 << 20);
    EXPECT_FALSE(cache.store("key", "value"));
    EXPECT_EQ(cache.load("key"), std::nullopt);
  }
}

#ifndef _WIN32  // Wine cannot make symbolic links.
TEST_F(DiskCacheTest, NeverWritesThroughALinkInAnEntrysPlace) {
  open().store("key", "value");
  const std::string entry = folder_.path(folder_.names().at(0));
  std::filesystem::remove(entry);
  std::filesystem::create_symlink(folder_.write("notes.txt", "precious"), entry);
  EXPECT_TRUE(open().store("key", "new"));
  EXPECT_EQ(open().load("key"), "new");
  EXPECT_EQ(read_file(folder_.path("notes.txt")), "precious");
}
#endif

TEST_F(DiskCacheTest, DeletesOnlyItsOwnFilesAndTheLeastRecentlyUsedFirst) {
  DiskCache cache = open(1, 3 * 4096);
  folder_.write("notes.txt", std::string(20000, 'x'));
  for (const char* key : {"a", "b", "c"}) cache.store(key, key);
  for (const std::string& name : folder_.names()) {
    std::filesystem::last_write_time(
        native_path(folder_.path(name)),
        std::filesystem::file_time_type::clock::now() - std::chrono::hours(1));
  }
  cache.load("a");
  cache.load("c");
  cache.store("d", "d");
  EXPECT_EQ(cache.load("b"), std::nullopt);
  for (const char* key : {"a", "c", "d"}) EXPECT_EQ(cache.load(key), key);
  EXPECT_THAT(folder_.names(), Contains("notes.txt"));
  EXPECT_FALSE(cache.store("too large", std::string(20000, 'x')));
}

TEST_F(DiskCacheTest, ShowsOnlyWholeValuesWhileSeveralWrite) {
  const std::string first(50000, '1');
  const std::string second(70000, '2');
  const auto race = [&](const std::string& value) {
    DiskCache cache = open();
    for (int i = 0; i < 20; ++i) {
      EXPECT_TRUE(cache.store("key", value));
      EXPECT_THAT(cache.load("key"), AnyOf(first, second));
    }
  };
  const testing::JoiningThread other(race, second);
  race(first);
}

TEST(CacheFolder, FollowsTheEnvironment) {
  const auto folder_with = [](const char* weft, const char* xdg, const char* home) {
    const ScopedVariable variables[] = {
        {"WEFT_CACHE_DIR", weft},
        {"XDG_CACHE_HOME", xdg},
        {kSystem == System::Windows ? "LOCALAPPDATA" : "HOME", home}};
    return cache_folder("things");
  };
  EXPECT_EQ(folder_with("/mine", "/xdg", "/home"), "/mine/things");
  EXPECT_EQ(folder_with("off", "/xdg", "/home"), "");
  const std::string xdg = kSystem == System::Windows ? "C:/xdg" : "/xdg";
  EXPECT_EQ(folder_with("", xdg.c_str(), "/home"), xdg + "/weft/things");
  EXPECT_THAT(folder_with("", "relative", "/home"), ::testing::StartsWith("/home/"));
  EXPECT_EQ(folder_with("", "", ""), "");
}

}  // namespace
}  // namespace weft
