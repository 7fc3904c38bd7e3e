// The op suite's module. It opens a device as web/wasm/onnx/exports.cpp does, and then runs the
// tests.

#include "engine/gpu_engine.h"
#include "engine/native/open.h"
#include "runtime/device/gl/backend.h"
#include "tensor/context.h"
#include "tensor/op_suite.h"
#include "web/wasm/reports.h"
#include "web/wasm/webgpu_device.h"

#define WEFT_EXPORT extern "C" [[gnu::used, gnu::visibility("default")]]

namespace weft {

// In place of tensor/open_device.cpp. JavaScript opens the other devices.
Device Device::open(std::string_view backend, const DeviceOptions& /*options*/) {
  ensure(backend == "cpu", "only the cpu device can be opened by name here");
  return detail::TensorContext::make_device(engine::make_cpu_engine({}));
}

Device Device::default_device() { return testing::gpu_devices().at(0).second; }

}  // namespace weft

namespace weft::testing {
namespace {

NamedDevices opened;

const char* add_device(std::unique_ptr<device::Device> device) {
  static web::Json reply;
  const DeviceInfo info = device->info();
  reply = web::Json::object({{"value", web::to_json(info)}});
  const DeviceOptions quiet{.on_warning = [](std::string_view) {}};
  opened.emplace_back(info.backend,
                      detail::TensorContext::make_device(
                          std::make_shared<engine::GpuEngine>(std::move(device), quiet)));
  return reply.c_str();
}

}  // namespace

const NamedDevices& gpu_devices() { return opened; }

WEFT_EXPORT const char* weft_open_webgpu(const char* name, const char* vendor, bool is_fallback) {
  return add_device(device::browser::open(name, vendor, is_fallback));
}
WEFT_EXPORT const char* weft_open_webgl() { return add_device(device::gl::open()); }

/// Gives the number of tests that passed, or zero if any failed.
WEFT_EXPORT int weft_run_tests(const char* filter) {
  if (opened.empty()) return 0;
  GTEST_FLAG_SET(filter, filter);
  ::testing::InitGoogleTest();
  return RUN_ALL_TESTS() == 0 ? ::testing::UnitTest::GetInstance()->successful_test_count() : 0;
}

}  // namespace weft::testing
