#ifndef _WIN32  // It has no fork.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/io.h>

#include <csignal>
#include <filesystem>
#include <functional>

#include "base/disk_cache.h"
#include "engine/native/tuning_cache.h"
#include "support/environment.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

namespace fs = std::filesystem;

/// Keeps one text in one file of the folder that WEFT_CACHE_DIR names.
struct Keeper {
  const char* name;
  std::function<void(const std::string& text)> save;
  std::function<std::string()> load;
};

void PrintTo(const Keeper& keeper, std::ostream* stream) { *stream << keeper.name; }

std::string kept_folder() { return cache_folder("tuning"); }

template <typename Save>
Keeper checkpoint(const char* name, Save save) {
  return {name,
          [=](const std::string& text) {
            const Array bytes({std::ssize(text)}, std::vector<uint8_t>(text.begin(), text.end()));
            save(kept_folder() + "/checkpoint", bytes);
          },
          [] {
            const auto bytes = load_array(kept_folder() + "/checkpoint").to_vector<uint8_t>();
            return std::string(bytes.begin(), bytes.end());
          }};
}

std::vector<Keeper> keepers() {
  const auto cache = [] { return DiskCache(kept_folder(), 1, 1 << 20); };
  const auto store = [] { return engine::TuningCache({.name = "card"}); };
  return {
      checkpoint("Safetensors",
                 [](const auto& path, const Array& x) { save_safetensors(path, {{"x", x}}); }),
      checkpoint("Npz", [](const auto& path, const Array& x) { save_npz(path, {{"x", x}}); }),
      checkpoint("Npy", save_npy),
      {"PipelineCache", [=](const std::string& text) { cache().store("shader", text); },
       [=] { return cache().load("shader").value_or("(absent)"); }},
      {"TunerStore",
       [=](const std::string& text) {
         store().update([&](TunedChoices& all) { all["work"] = text; });
       },
       [=] { return store().load()["work"]; }},
  };
}

class KilledWriter : public ::testing::TestWithParam<Keeper> {
 protected:
  KilledWriter() { fs::create_directories(kept_folder()); }

  /// Saves in a new process, which gets SIGKILL if it writes past `limit` bytes of a file. Returns
  /// whether it did.
  static bool is_killed_saving(const std::string& text, rlim_t limit = 1 << 20) {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit size{limit, limit};
      setrlimit(RLIMIT_FSIZE, &size);
      std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
      [&]() noexcept { GetParam().save(text); }();
      _exit(0);
    }
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_TRUE(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) << status;
    return status != 0;
  }

  static std::vector<fs::path> files() { return {fs::directory_iterator(kept_folder()), {}}; }

  ScratchFolder folder;
  ScopedVariable variable{"WEFT_CACHE_DIR", folder.path("cache")};
  const std::string text = std::string(300, 'n');
};

TEST_P(KilledWriter, LeavesTheOldFileWholeWhereverItStops) {
  ASSERT_FALSE(is_killed_saving(text));
  const fs::path path = files().at(0);
  const rlim_t size = fs::file_size(path);
  ASSERT_FALSE(is_killed_saving("old"));
  const std::string old = read_file(path);

  constexpr rlim_t kSteps = 16;
  for (rlim_t step = 0; step <= kSteps; ++step) {
    ASSERT_TRUE(is_killed_saving(text, (size - 1) * step / kSteps)) << step;
    ASSERT_EQ(read_file(path), old) << step;
  }
  EXPECT_EQ(GetParam().load(), "old");
  EXPECT_FALSE(is_killed_saving(text, size));
  EXPECT_EQ(GetParam().load(), text);
}

TEST_P(KilledWriter, HasItsLeftoversDeletedByALaterOne) {
  for (const rlim_t limit : {0, 100}) ASSERT_TRUE(is_killed_saving(text, limit));
  ASSERT_EQ(files().size(), 2);
  const fs::path in_use = files().front();
  const int live_writer = open(in_use.c_str(), O_WRONLY);
  ASSERT_EQ(flock(live_writer, LOCK_EX | LOCK_NB), 0);
  const fs::path other = folder.write("cache/tuning/notes.tmp", "");
  for (const fs::path& path : files()) {
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::minutes(2));
  }

  ASSERT_FALSE(is_killed_saving(text));
  EXPECT_THAT(files(), ::testing::UnorderedElementsAre(in_use, other, ::testing::_));
  EXPECT_EQ(GetParam().load(), text);
  close(live_writer);
}

INSTANTIATE_TEST_SUITE_P(Files, KilledWriter, ::testing::ValuesIn(keepers()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::testing

#endif
