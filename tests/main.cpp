#include <gmock/gmock.h>

#include <cstdio>
#include <cstdlib>

#include "support/backends.h"
#include "support/environment.h"

int main(int argc, char** argv) {
  // Set here, so that they hold however a test is started, and for the commands that it runs.
  const auto set_default = [](const char* name, const char* value) {
    weft::testing::set_variable(name, weft::environment_variable(name).value_or(value));
  };
  weft::testing::set_variable("WEFT_CACHE_DIR", "off");
  set_default("WEFT_VULKAN_VALIDATE", "1");
  set_default("MESA_GLES_VERSION_OVERRIDE", "3.0");  // No more than WebGL2 offers.
  // These refuse a misspelt value.
  weft::testing::backends_under_test();
  weft::testing::is_switched_on("WEFT_VULKAN_VALIDATE");
  weft::testing::is_switched_on("WEFT_VERIFY");

  testing::InitGoogleMock(&argc, argv);
  const int status = RUN_ALL_TESTS();
  if (testing::UnitTest::GetInstance()->test_to_run_count() > 0) return status;
  std::fputs("No test was selected.\n", stderr);
  return EXIT_FAILURE;
}
