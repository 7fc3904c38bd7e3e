// wgpu-native, loaded at run time so that a machine without it can still use the other devices.
#pragma once

#include <wgpu.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"

// Some of wgpu-native's other entry points exist, but abort the process.
#define WEFT_WGPU_FUNCTIONS(X)            \
  X(AdapterGetInfo)                       \
  X(AdapterGetLimits)                     \
  X(AdapterHasFeature)                    \
  X(AdapterInfoFreeMembers)               \
  X(AdapterRequestDevice)                 \
  X(BindGroupLayoutRelease)               \
  X(BindGroupRelease)                     \
  X(BufferDestroy)                        \
  X(BufferGetConstMappedRange)            \
  X(BufferGetMappedRange)                 \
  X(BufferMapAsync)                       \
  X(BufferRelease)                        \
  X(BufferUnmap)                          \
  X(CommandBufferRelease)                 \
  X(CommandEncoderBeginComputePass)       \
  X(CommandEncoderClearBuffer)            \
  X(CommandEncoderCopyBufferToBuffer)     \
  X(CommandEncoderFinish)                 \
  X(CommandEncoderRelease)                \
  X(CommandEncoderResolveQuerySet)        \
  X(ComputePassEncoderDispatchWorkgroups) \
  X(ComputePassEncoderEnd)                \
  X(ComputePassEncoderRelease)            \
  X(ComputePassEncoderSetBindGroup)       \
  X(ComputePassEncoderSetPipeline)        \
  X(ComputePipelineRelease)               \
  X(CreateInstance)                       \
  X(DeviceCreateBindGroup)                \
  X(DeviceCreateBindGroupLayout)          \
  X(DeviceCreateBuffer)                   \
  X(DeviceCreateCommandEncoder)           \
  X(DeviceCreateComputePipeline)          \
  X(DeviceCreatePipelineLayout)           \
  X(DeviceCreateQuerySet)                 \
  X(DeviceCreateShaderModule)             \
  X(DeviceCreateShaderModuleTrusted)      \
  X(DeviceGetLimits)                      \
  X(DeviceGetQueue)                       \
  X(DevicePoll)                           \
  X(DeviceRelease)                        \
  X(InstanceEnumerateAdapters)            \
  X(PipelineLayoutRelease)                \
  X(QuerySetRelease)                      \
  X(QueueGetTimestampPeriod)              \
  X(QueueRelease)                         \
  X(QueueSubmitForIndex)                  \
  X(ShaderModuleRelease)

namespace weft::device::webgpu {

/// The library's functions, by their names without "wgpu".
struct Library {
#define WEFT_DECLARE(name) decltype(&::wgpu##name) name = nullptr;  // NOLINT(*-macro-parentheses)
  WEFT_WGPU_FUNCTIONS(WEFT_DECLARE)  // NOLINT(readability-identifier-naming)
#undef WEFT_DECLARE
};

/// Loads the library on first use. Throws if it is missing or of another version.
const Library& wgpu();

template <auto Release>
struct Releaser {
  void operator()(auto* object) const { (wgpu().*Release)(object); }
};

template <typename Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

using BindGroupHandle = Owned<WGPUBindGroup, &Library::BindGroupRelease>;
using BindGroupLayoutHandle = Owned<WGPUBindGroupLayout, &Library::BindGroupLayoutRelease>;
using BufferHandle = Owned<WGPUBuffer, &Library::BufferRelease>;
using CommandBufferHandle = Owned<WGPUCommandBuffer, &Library::CommandBufferRelease>;
using DeviceHandle = Owned<WGPUDevice, &Library::DeviceRelease>;
using EncoderHandle = Owned<WGPUCommandEncoder, &Library::CommandEncoderRelease>;
using PassHandle = Owned<WGPUComputePassEncoder, &Library::ComputePassEncoderRelease>;
using PipelineHandle = Owned<WGPUComputePipeline, &Library::ComputePipelineRelease>;
using PipelineLayoutHandle = Owned<WGPUPipelineLayout, &Library::PipelineLayoutRelease>;
using QuerySetHandle = Owned<WGPUQuerySet, &Library::QuerySetRelease>;
using QueueHandle = Owned<WGPUQueue, &Library::QueueRelease>;
using ShaderHandle = Owned<WGPUShaderModule, &Library::ShaderModuleRelease>;

inline WGPUStringView to_view(std::string_view text) { return {text.data(), text.size()}; }
/// wgpu's messages run over many lines; Weft's take one.
std::string to_line(WGPUStringView text);

/// The device's error callback. wgpu-native calls it on the thread whose call failed, before that
/// call returns, so each thread keeps its own error.
void note_error(const WGPUDevice* device, WGPUErrorType type, WGPUStringView message, void*, void*);
/// The first error on this thread since the last call.
std::optional<Error> take_error();

/// Throws if a call on this thread has failed. Check every new object: to use a bad one can abort.
template <typename... Args>
void check(fmt::format_string<Args...> what, Args&&... args) {
  if (const std::optional<Error> error = take_error()) {
    fail(error->kind(), "{}: {}", fmt::format(what, std::forward<Args>(args)...), error->what());
  }
}

}  // namespace weft::device::webgpu
