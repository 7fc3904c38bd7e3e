// The functions that weft.wasm and weft-core.wasm export.

#include "base/error.h"
#include "base/os/platform.h"
#include "runtime/device/gl/backend.h"
#include "web/wasm/calls.h"
#include "web/wasm/onnx/session.h"
#include "web/wasm/reports.h"
#include "web/wasm/webgpu_device.h"

namespace weft::web {
namespace {

std::optional<Session> the_session;

Session& session() { return the_session.value(); }

Shape to_shape(const double* extents, size_t rank) { return {extents, extents + rank}; }

DType dtype_named(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(DType::F64); ++i) {
    if (name_of(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  fail(ErrorKind::InvalidArgument, "there is no type '{}'", name);
}

const char* open_session(const auto& open_device) {
  return answer([&] { return to_json(the_session.emplace(open_device()).engine().info()); });
}

}  // namespace

WEFT_EXPORT weft_open_webgpu(const char* name, const char* vendor, bool is_fallback) {
  return open_session([&] { return device::browser::open(name, vendor, is_fallback); });
}

/// Uses the current WebGL context.
WEFT_EXPORT weft_open_webgl() {
  return kIsCoreModule ? nullptr : open_session([] { return device::gl::open(); });
}

WEFT_EXPORT weft_inspect(const char* name, const std::byte* bytes, size_t size) {
  return answer([&] { return inspect_model({bytes, size}, name); });
}

/// `block` holds the first bytes of the file.
WEFT_EXPORT weft_add_file(const char* location, int number, double file_size, std::byte* block,
                          size_t size) {
  return perform([&] {
    session().files().add_file(location, number, static_cast<uint64_t>(file_size),
                               adopt(block, size));
  });
}

WEFT_EXPORT weft_add_elements(const char* location, double offset, std::byte* block, size_t size) {
  return perform([&] {
    session().files().add_elements(location, static_cast<uint64_t>(offset), adopt(block, size));
  });
}

WEFT_EXPORT weft_load(const char* name, std::byte* block, size_t size, int bits) {
  return answer([&] {
    const uint32_t job =
        session().load(name, adopt(block, size), bits == 16 ? Precision::F16 : Precision::F32);
    return Json::object({{"job", job}, {"info", to_json(session().runner().info())}});
  });
}

WEFT_EXPORT weft_set_range(const char* name, int min, int max, int step) {
  return perform([&] { session().size_range(name) = {min, max, step}; });
}

WEFT_EXPORT weft_add_term(const char* name, const char* term) {
  return perform([&] { session().size_range(name).sum_of.emplace_back(term); });
}

WEFT_EXPORT weft_compile_ahead() {
  return answer([] { return session().compile_ahead(); });
}

WEFT_EXPORT weft_set_input(const char* name, const char* dtype, const double* shape, size_t rank,
                           std::byte* block, size_t size) {
  return perform([&] {
    const FileBytes data = adopt(block, size);
    session().set_input(name, data.array(dtype_named(dtype), to_shape(shape, rank), data.bytes));
  });
}

WEFT_EXPORT weft_reserve_input(const char* name, const char* dtype, const double* shape,
                               size_t rank) {
  return answer([&] {
    return device::browser::handle_of(
        session().reserve_input(name, dtype_named(dtype), to_shape(shape, rank)));
  });
}

WEFT_EXPORT weft_set_kept_input(const char* name, uint32_t value) {
  return perform([&] { session().set_kept_input(name, value); });
}

WEFT_EXPORT weft_keep_output(uint32_t position) {
  return perform([&] { session().keep_output(position); });
}

WEFT_EXPORT weft_read_kept(uint32_t value) {
  return answer([&] { return session().read_kept(value); });
}

WEFT_EXPORT weft_locate_kept(uint32_t value) {
  return answer([&] { return session().locate_kept(value); });
}

WEFT_EXPORT weft_release_kept(uint32_t value) {
  return perform([&] { session().release_kept(value); });
}

WEFT_EXPORT weft_carry(const char* output, const char* input) {
  return perform([&] { session().carry(output, input); });
}

WEFT_EXPORT weft_clear_arguments() {
  return perform([] { session().clear_arguments(); });
}

WEFT_EXPORT weft_run(bool on_device) {
  return answer(
      [&] { return session().run(on_device ? model::Placement::Device : model::Placement::Host); });
}

WEFT_EXPORT weft_open_stream() {
  return answer([] {
    const uint32_t id = session().open_stream();
    return Json::object(
        {{"id", id}, {"outputs", Json::array(session().stream(id).output_names())}});
  });
}

WEFT_EXPORT weft_run_stream(uint32_t id) {
  return answer([&] { return session().run_stream(id); });
}

WEFT_EXPORT weft_reset_stream(uint32_t id) {
  return perform([&] { session().stream(id).reset(); });
}

WEFT_EXPORT weft_close_stream(uint32_t id) {
  return perform([&] { session().close_stream(id); });
}

WEFT_EXPORT weft_cancel(uint32_t job) {
  return perform([&] { session().cancel(job); });
}

WEFT_EXPORT weft_poll() {
  return perform([] { session().poll(); });
}

WEFT_EXPORT weft_memory() {
  return answer([] { return to_json(session().engine().memory()); });
}

WEFT_EXPORT weft_has_timestamps() {
  return answer([] { return session().engine().has_timestamps(); });
}

/// Enabling the profiler clears earlier measurements.
WEFT_EXPORT weft_set_profiling(bool enabled) {
  return perform([&] {
    PerformanceMonitor& monitor = session().engine().monitor();
    if (enabled) monitor.clear();
    monitor.set_enabled(enabled);
  });
}

WEFT_EXPORT weft_profile() {
  return answer([] { return to_json(session().engine().monitor()); });
}

}  // namespace weft::web
