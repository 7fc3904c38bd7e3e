#include "device/webgpu/objects.h"

namespace weft::device::webgpu {
namespace {

// An explicit layout, unlike a derived one, keeps the bindings that a shader does not use.
BindGroupLayoutHandle make_layout(WGPUDevice device, const ProgramSource& source) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  const auto add = [&](WGPUBufferBindingType type) {
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = type}});
  };
  for (const bool writes : source.writes) {
    add(writes ? WGPUBufferBindingType_Storage : WGPUBufferBindingType_ReadOnlyStorage);
  }
  if (source.has_uniforms) add(WGPUBufferBindingType_Uniform);
  const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(),
                                                 .entries = entries.data()};
  return BindGroupLayoutHandle(wgpu().DeviceCreateBindGroupLayout(device, &descriptor));
}

// Generated shaders end their loops and guard their accesses themselves. wgpu's own checks would
// add a counter to every loop, which keeps drivers from unrolling it.
ShaderHandle make_shader(WGPUDevice device, const ProgramSource& source) {
  // wgpu has the subgroup functions, but refuses the directive that WGSL demands for them.
  constexpr std::string_view kDirective = "enable subgroups;";
  const std::string_view text =
      source.code.substr(source.code.starts_with(kDirective) ? kDirective.size() : 0);
  WGPUShaderSourceWGSL code{.chain = {.sType = WGPUSType_ShaderSourceWGSL}, .code = to_view(text)};
  const WGPUShaderModuleDescriptor descriptor{.nextInChain = &code.chain,
                                              .label = to_view(source.name)};
  return ShaderHandle(
      wgpu().DeviceCreateShaderModuleTrusted(device, &descriptor, WGPUShaderRuntimeChecks_None));
}

}  // namespace

GpuBuffer::GpuBuffer(WGPUDevice device, int64_t size, Usage usage, WGPUBufferUsage flags,
                     bool mapped)
    : Buffer(size, usage) {
  const WGPUBufferDescriptor descriptor{
      .usage = flags, .size = static_cast<uint64_t>(size), .mappedAtCreation = mapped ? 1U : 0U};
  handle_.reset(wgpu().DeviceCreateBuffer(device, &descriptor));
  check("cannot allocate {} bytes on the device", size);
}

GpuProgram::GpuProgram(WGPUDevice device, const ProgramSource& source)
    : name(source.name), layout(make_layout(device, source)) {
  const ShaderHandle shader = make_shader(device, source);
  check("cannot compile kernel {}", name);

  WGPUBindGroupLayout group_layout = layout.get();
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1,
                                            .bindGroupLayouts = &group_layout};
  const PipelineLayoutHandle pipeline_layout(wgpu().DeviceCreatePipelineLayout(device, &groups));
  const WGPUComputePipelineDescriptor descriptor{
      .label = to_view(name),
      .layout = pipeline_layout.get(),
      .compute = {.module = shader.get(), .entryPoint = to_view("main")},
  };
  pipeline.reset(wgpu().DeviceCreateComputePipeline(device, &descriptor));
  check("cannot compile kernel {}", name);
}

GpuBinding::GpuBinding(WGPUDevice device, const ProgramPtr& bound, std::span<const Range> ranges)
    : program(std::static_pointer_cast<const GpuProgram>(bound)) {
  std::vector<WGPUBindGroupEntry> entries;
  for (const Range& range : ranges) {
    ensure(range.size > 0, "a binding is empty");
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .buffer = handle_of(range.buffer),
                       .offset = static_cast<uint64_t>(range.offset),
                       .size = static_cast<uint64_t>(range.size)});
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = program->layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  group.reset(wgpu().DeviceCreateBindGroup(device, &descriptor));
  check("cannot bind the buffers of kernel {}", program->name);
}

}  // namespace weft::device::webgpu
