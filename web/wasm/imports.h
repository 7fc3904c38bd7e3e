// The functions imported from JavaScript. imports.js forwards each call to web/src.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

/// Names an object or a request of the WebGPU device. Never zero.
using Handle = uint32_t;

// Sizes on the device are doubles, which JavaScript takes as plain numbers.
extern "C" {

/// `json` is an Event of web/src/session.ts.
void weft_event(const char* json);

/// Writes the fewest digits that read back as `value`, as fmt's "{}" does. Returns their length.
size_t weft_shortest_decimal(double value, bool is_float32, char* text);

// web/src/webgpu/device.ts describes these.
double weft_gpu_limit(const char* name);
bool weft_gpu_has(const char* feature);
Handle weft_gpu_allocate(double size, bool holds_uniforms);
Handle weft_gpu_compile(const char* json);
Handle weft_gpu_bind(Handle program, const double* ranges, size_t count);
Handle weft_gpu_record(const double* commands, size_t count);
void weft_gpu_release(Handle object);
void weft_gpu_write(Handle buffer, double offset, const std::byte* bytes, size_t size);
void weft_gpu_write_remote(Handle buffer, double offset, int file, double from, double size);
void weft_gpu_submit(Handle batch);
Handle weft_gpu_submit_timed(Handle batch, void* times);
Handle weft_gpu_read(Handle buffer, double offset, std::byte* bytes, size_t size);
Handle weft_gpu_next_finished();
int weft_gpu_failure(char* message, size_t capacity);
double weft_gpu_staging_change();
void weft_gpu_trim();
/// The one call that waits. The package refuses it; a module that is linked with JSPI can suspend.
void weft_gpu_wait();

}  // extern "C"

}  // namespace weft
