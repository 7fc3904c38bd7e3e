// tests/python/test_fork.py has the rest.
#ifndef _WIN32  // It has no fork.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/weft.h>

#include <fstream>

#include "support/backends.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

TEST(Fork, AChildDropsWhatItInheritedAndRunsItsOwnExitHandlers) {
  static std::ofstream log;  // Only its destructor writes it out.
  const ScratchFolder folder;
  for (const std::string& backend : backends_under_test()) {
    std::optional<Tensor> tensor = ones({4}, DType::F32, Device::open(backend)) + 1;
    tensor->realize();
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      log.open(folder.path(backend));
      log << error_of([&] { tensor->to_array(); });
      tensor.reset();
      std::exit(7);
    }
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(WEXITSTATUS(status), 7) << backend;
    EXPECT_THAT(read_file(folder.path(backend)), ::testing::HasSubstr("spawn"));
    EXPECT_THAT(tensor->to_array().to_vector<float>(), ::testing::Each(2));
  }
}

}  // namespace
}  // namespace weft::testing

#endif
