#include "runtime/device/webgpu/objects.h"

namespace weft::device::webgpu {
namespace {

using Access = ShaderSignature::Access;

ShaderSignature signature_of(const ProgramSource& source) {
  if (source.signature != nullptr) return *source.signature;
  ShaderSignature signature{"main"};
  const auto add = [&](Access access) {
    signature.buffers.push_back({access, static_cast<uint32_t>(signature.buffers.size())});
  };
  for (const bool writes : source.writes) add(writes ? Access::Write : Access::Read);
  if (source.has_uniforms) add(Access::Uniform);
  return signature;
}

WGPUBufferBindingType binding_type(Access access) {
  if (access == Access::Uniform) return WGPUBufferBindingType_Uniform;
  return access == Access::Write ? WGPUBufferBindingType_Storage
                                 : WGPUBufferBindingType_ReadOnlyStorage;
}

// An explicit layout, unlike a derived one, keeps the bindings that a shader does not use.
BindGroupLayoutHandle make_layout(WGPUDevice device, const ShaderSignature& signature) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  for (const auto& [access, binding] : signature.buffers) {
    entries.push_back({.binding = binding,
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = binding_type(access)}});
  }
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
  if (source.signature != nullptr) {
    return ShaderHandle(wgpu().DeviceCreateShaderModule(device, &descriptor));
  }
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
    : name(source.name), signature(signature_of(source)), layout(make_layout(device, signature)) {
  const ShaderHandle shader = make_shader(device, source);
  check("cannot compile kernel {}", name);

  WGPUBindGroupLayout group_layout = layout.get();
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1,
                                            .bindGroupLayouts = &group_layout};
  const PipelineLayoutHandle pipeline_layout(wgpu().DeviceCreatePipelineLayout(device, &groups));
  const WGPUComputePipelineDescriptor descriptor{
      .label = to_view(name),
      .layout = pipeline_layout.get(),
      .compute = {.module = shader.get(), .entryPoint = to_view(signature.entry_point)},
  };
  pipeline.reset(wgpu().DeviceCreateComputePipeline(device, &descriptor));
  check("cannot compile kernel {}", name);
}

GpuBinding::GpuBinding(WGPUDevice device, const ProgramPtr& bound, std::span<const Range> ranges)
    : program(std::static_pointer_cast<const GpuProgram>(bound)) {
  if (ranges.size() != program->signature.buffers.size()) {
    fail(ErrorKind::Device, "cannot bind the buffers of kernel {}: it has {}, and is given {}",
         program->name, program->signature.buffers.size(), ranges.size());
  }
  std::vector<WGPUBindGroupEntry> entries;
  for (const Range& range : ranges) {
    ensure(range.size > 0, "a binding is empty");
    entries.push_back({.binding = program->signature.buffers[entries.size()].binding,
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
