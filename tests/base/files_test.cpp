// What src/base/os must do alike on every system.
#include <gmock/gmock.h>

#include <fstream>

#include "base/os/atomic_file.h"
#include "base/os/file_image.h"
#include "base/os/files.h"
#include "base/os/path.h"
#include "base/os/shared_library.h"
#include "support/environment.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class Files : public ::testing::Test {
 protected:
  static void save(const std::string& path, std::string_view text) {
    AtomicFile file(path);
    file.write(std::as_bytes(std::span(text)));
    file.commit_durably();
  }

  ScratchFolder folder_;
};

TEST_F(Files, HaveUnicodeNames) {
  const std::string name = "模型 ß 🧵.bin";
  save(folder_.path(name), "text");
  EXPECT_THAT(folder_.names(), ElementsAre(name));
  EXPECT_EQ(read_stream(folder_.path(name), 100), "text");
  EXPECT_EQ(FileImage(folder_.path(name)).bytes().size(), 4);
  EXPECT_THAT(real_path(folder_.path(name)), EndsWith("/" + name));
  const ScopedVariable variable("WEFT_A_PATH", name);
  EXPECT_EQ(environment_variable("WEFT_A_PATH"), name);
  EXPECT_EQ(environment_variable("WEFT_NOTHING"), std::nullopt);
}

TEST_F(Files, MayHavePathsBeyond260Characters) {
  const std::string path = folder_.path(std::string(240, 'a'));
  save(path, "text");
  EXPECT_EQ(read_stream(path, 100), "text");
  std::filesystem::remove(native_path(path));
}

TEST_F(Files, ChangeOnlyAtTheCommit) {
  const std::string path = folder_.write("a", "old");
  {
    AtomicFile abandoned(path);
    abandoned.write(std::as_bytes(std::span("new")));
    EXPECT_EQ(read_file(path), "old");
  }
  EXPECT_EQ(read_file(path), "old");
  EXPECT_THAT(folder_.names(), ElementsAre("a"));
  save(path, "new");
  EXPECT_EQ(read_file(path), "new");
  EXPECT_THAT(folder_.names(), ElementsAre("a"));
}

TEST_F(Files, AreNotReadOnceWrittenInPlace) {
  const std::string path = folder_.write("a", std::string(5 << 20, 'x'));
  const FileImage image(path);
  std::ofstream(native_path(path), std::ios::app) << "more";
  EXPECT_THAT(error_of([&] { image.bytes(); }), HasSubstr("it has changed since it was opened"));
}

TEST_F(Files, AreKnownByAnyOfTheirPaths) {
  const std::string path = folder_.write("inner/a", "");
  EXPECT_TRUE(is_same_file(path, folder_of(path) + "../inner/./a"));
  EXPECT_FALSE(is_same_file(path, folder_.write("inner/b", "")));
  EXPECT_FALSE(is_same_file(folder_.path("absent"), folder_.path("absent")));
}

TEST(SharedLibraries, NameWhatIsMissing) {
  const SharedLibrary library("absent-library");
  EXPECT_THAT(library.failure(), HasSubstr("absent-library"));
  EXPECT_EQ(library.find<void (*)()>("main"), nullptr);
}

}  // namespace
}  // namespace weft::testing
