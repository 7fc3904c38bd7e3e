#include <gmock/gmock.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Set here, so that they hold however a test is started, and for the commands that it runs.
  setenv("WEFT_CACHE_DIR", "off", /*overwrite=*/1);
  setenv("WEFT_VULKAN_VALIDATE", "1", /*overwrite=*/0);
  setenv("MESA_GLES_VERSION_OVERRIDE", "3.0", /*overwrite=*/0);  // No more than WebGL2 offers.
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
