#include "runtime/device/vulkan/program.h"

#include <algorithm>
#include <cstring>

#include "base/math.h"

namespace weft::device::vulkan {
namespace {

constexpr uint32_t kPipelineCacheVersion = 1;
constexpr int64_t kPipelineCacheBytes = 256 << 20;
constexpr uint32_t kSetsPerPool = 128;
constexpr uint32_t kStorageBuffersPerPool = 6 * kSetsPerPool;

std::string key_of(const Adapter& adapter) {
  const VkPhysicalDeviceProperties& properties = adapter.properties;
  std::string key = fmt::format("{:x}:{:x} {:x} ", properties.vendorID, properties.deviceID,
                                properties.driverVersion);
  for (const uint8_t byte : properties.pipelineCacheUUID) key += fmt::format("{:02x}", byte);
  // A driver may compile differently when other features are enabled.
  for (const std::string& feature : adapter.info.features) key += " " + feature;
  return key;
}

uint32_t binding_count(const GpuProgram& program) {
  return static_cast<uint32_t>(program.writes.size()) + (program.has_uniforms ? 1 : 0);
}

VkDescriptorType type_of_binding(const GpuProgram& program, uint32_t binding) {
  return binding < program.writes.size() ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
                                         : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
}

void make_layouts(VkDevice device, GpuProgram& program, std::string_view failure) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t i = 0; i < binding_count(program); ++i) {
    bindings.push_back({i, type_of_binding(program, i), 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const VkDescriptorSetLayoutCreateInfo set{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = binding_count(program),
      .pBindings = bindings.data()};
  program.set_layout =
      create<SetLayoutHandle>(vk().CreateDescriptorSetLayout, device, set, failure);
  VkDescriptorSetLayout set_layout = program.set_layout.get();
  const VkPipelineLayoutCreateInfo sets{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = &set_layout};
  program.layout = create<PipelineLayoutHandle>(vk().CreatePipelineLayout, device, sets, failure);
}

ShaderHandle make_shader(VkDevice device, std::string_view code, std::string_view failure) {
  constexpr uint32_t kSpirvMagic = 0x07230203;
  std::vector<uint32_t> words(code.size() / sizeof(uint32_t) + 1);  // Aligned, and never empty.
  std::memcpy(words.data(), code.data(), code.size());
  if (words[0] != kSpirvMagic || code.size() % sizeof(uint32_t) != 0) {
    fail(ErrorKind::Device, "{}: it is not SPIR-V", failure);
  }
  const VkShaderModuleCreateInfo info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = code.size(),
                                      .pCode = words.data()};
  return create<ShaderHandle>(vk().CreateShaderModule, device, info, failure);
}

/// Empty if the driver fails to give it.
std::string contents_of(VkDevice device, VkPipelineCache cache) {
  size_t size = 0;
  if (vk().GetPipelineCacheData(device, cache, &size, nullptr) != VK_SUCCESS) return {};
  std::string data(size, '\0');
  if (vk().GetPipelineCacheData(device, cache, &size, data.data()) != VK_SUCCESS) return {};
  data.resize(size);
  return data;
}

}  // namespace

Compiler::Compiler(const Context& context)
    : device_(context.device),
      required_subgroup_size_(
          context.adapter.sets_subgroup_size ? context.adapter.target.subgroup_size : 0),
      driver_key_(key_of(context.adapter)),
      disk_(cache_folder("pipelines"), kPipelineCacheVersion, kPipelineCacheBytes) {}

std::shared_ptr<GpuProgram> Compiler::compile(const ProgramSource& source) {
  const std::string failure = fmt::format("cannot compile kernel {}", source.name);
  auto program = std::make_shared<GpuProgram>();
  program->name = source.name;
  program->writes = source.writes;
  program->reports_faults = source.reports_faults;
  program->has_uniforms = source.has_uniforms;
  make_layouts(device_, *program, failure);
  program->pipeline = make_pipeline(source, program->layout.get(), failure);
  return program;
}

PipelineHandle Compiler::make_pipeline(const ProgramSource& source, VkPipelineLayout layout,
                                       std::string_view failure) {
  const ShaderHandle shader = make_shader(device_, source.code, failure);
  // The driver has keys of its own within the data, so a collision here costs only time.
  const std::string key = fmt::format("{} {:x}", driver_key_, hash_text(source.code));
  const std::string known = disk_.load(key).value_or("");
  const VkPipelineCacheCreateInfo seed{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = known.size(),
                                       .pInitialData = known.data()};
  const auto cache = create<PipelineCacheHandle>(vk().CreatePipelineCache, device_, seed, failure);

  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = "main"},
      .layout = layout};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT subgroups{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
      .requiredSubgroupSize = required_subgroup_size_};
  if (source.uses_subgroups) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
    if (required_subgroup_size_ > 0) info.stage.pNext = &subgroups;
  }
  VkPipeline handle = VK_NULL_HANDLE;
  check(vk().CreateComputePipelines(device_, cache.get(), 1, &info, nullptr, &handle), "{}",
        failure);
  PipelineHandle pipeline(handle, {device_});

  const std::string updated = contents_of(device_, cache.get());
  if (!updated.empty() && updated.size() != known.size()) disk_.store(key, updated);
  return pipeline;
}

void Binder::make_room(uint32_t storage_buffers) {
  if (sets_left_ > 0 && storage_buffers_left_ >= storage_buffers) return;
  const uint32_t capacity = std::max(storage_buffers, kStorageBuffersPerPool);
  const std::array<VkDescriptorPoolSize, 2> sizes{
      {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, capacity},
       {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, kSetsPerPool}}};
  const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                        .maxSets = kSetsPerPool,
                                        .poolSizeCount = sizes.size(),
                                        .pPoolSizes = sizes.data()};
  pool_ = std::make_shared<DescriptorPoolHandle>(create<DescriptorPoolHandle>(
      vk().CreateDescriptorPool, device_, info, "cannot make a descriptor pool"));
  sets_left_ = kSetsPerPool;
  storage_buffers_left_ = capacity;
}

std::shared_ptr<GpuBinding> Binder::bind(const ProgramPtr& bound, std::span<const Range> ranges) {
  auto binding = std::make_shared<GpuBinding>();
  binding->program = std::static_pointer_cast<const GpuProgram>(bound);
  binding->ranges.assign(ranges.begin(), ranges.end());
  const GpuProgram& program = *binding->program;
  ensure(ranges.size() == binding_count(program), "a program gets the wrong number of buffers");

  const auto storage_buffers = static_cast<uint32_t>(program.writes.size());
  make_room(storage_buffers);
  --sets_left_;
  storage_buffers_left_ -= storage_buffers;
  binding->pool = pool_;
  VkDescriptorSetLayout layout = program.set_layout.get();
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool_->get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  check(vk().AllocateDescriptorSets(device_, &info, &binding->set),
        "cannot bind the buffers of kernel {}", program.name);

  std::vector<VkDescriptorBufferInfo> buffers(ranges.size());
  std::vector<VkWriteDescriptorSet> updates(ranges.size());
  for (uint32_t i = 0; i < ranges.size(); ++i) {
    const Range& range = ranges[i];
    ensure(range.size > 0 && range.offset + range.size <= range.buffer->size(),
           "a binding is empty, or exceeds its buffer");
    buffers[i] = {buffer_of(range).handle(), static_cast<VkDeviceSize>(range.offset),
                  static_cast<VkDeviceSize>(range.size)};
    updates[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                  .dstSet = binding->set,
                  .dstBinding = i,
                  .descriptorCount = 1,
                  .descriptorType = type_of_binding(program, i),
                  .pBufferInfo = &buffers[i]};
  }
  vk().UpdateDescriptorSets(device_, binding_count(program), updates.data(), 0, nullptr);
  return binding;
}

}  // namespace weft::device::vulkan
