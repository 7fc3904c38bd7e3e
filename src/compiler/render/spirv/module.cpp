#include "compiler/render/spirv/module.h"

#include <cstring>

namespace weft::render {
namespace {

using Words = SpirvModule::Words;

constexpr uint32_t kSpirvVersion = 0x00010300;  // The latest that Vulkan 1.1 takes.

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void append_instruction(Words& section, spv::Op op, const Words& operands) {
  section.push_back(static_cast<uint32_t>(operands.size() + 1) << spv::WordCountShift | op);
  section.insert(section.end(), operands.begin(), operands.end());
}

/// Ends in a zero byte, and is padded with more.
Words string_operand(std::string_view text) {
  Words words(text.size() / sizeof(uint32_t) + 1);
  std::memcpy(words.data(), text.data(), text.size());
  return words;
}

}  // namespace

SpirvModule::SpirvModule() { require(spv::CapabilityShader); }

void SpirvModule::require(spv::Capability capability, std::string_view extension) {
  capabilities_.emplace(capability, extension);
}

SpirvModule::Id SpirvModule::type(spv::Op op, const Words& operands) {
  Id& id = known_[Words{op} + operands];
  if (id == 0) id = distinct_type(op, operands);
  return id;
}

SpirvModule::Id SpirvModule::constant(spv::Op op, Id type, const Words& operands) {
  Id& id = known_[Words{op, type} + operands];
  if (id == 0) {
    id = new_id();
    append_instruction(globals_, op, Words{type, id} + operands);
  }
  return id;
}

SpirvModule::Id SpirvModule::distinct_type(spv::Op op, const Words& operands) {
  const Id id = new_id();
  append_instruction(globals_, op, Words{id} + operands);
  return id;
}

SpirvModule::Id SpirvModule::pointer_type(spv::StorageClass storage, Id pointee) {
  return type(spv::OpTypePointer, {storage, pointee});
}

SpirvModule::Id SpirvModule::variable(spv::StorageClass storage, Id type) {
  const Id pointer = pointer_type(storage, type);
  const Id id = new_id();
  append_instruction(storage == spv::StorageClassFunction ? locals_ : globals_, spv::OpVariable,
                     {pointer, id, storage});
  if (storage == spv::StorageClassInput) inputs_.push_back(id);
  return id;
}

void SpirvModule::decorate(Id target, spv::Decoration decoration, const Words& operands) {
  append_instruction(decorations_, spv::OpDecorate, Words{target, decoration} + operands);
}

void SpirvModule::decorate_member(Id structure, uint32_t member, spv::Decoration decoration,
                                  const Words& operands) {
  append_instruction(decorations_, spv::OpMemberDecorate,
                     Words{structure, member, decoration} + operands);
}

SpirvModule::Id SpirvModule::compute(spv::Op op, Id type, const Words& operands, Place place) {
  const Id id = new_id();
  append_instruction(place == Place::Body ? body_ : prologue_, op, Words{type, id} + operands);
  return id;
}

SpirvModule::Id SpirvModule::compute(GLSLstd450 function, Id type, const Words& operands) {
  return compute(spv::OpExtInst, type, Words{standard_functions_, function} + operands);
}

void SpirvModule::emit(spv::Op op, const Words& operands) {
  append_instruction(body_, op, operands);
}

void SpirvModule::begin_block(Id label) {
  emit(spv::OpLabel, {label});
  current_block_ = label;
}

std::string SpirvModule::finish(uint32_t workgroup_threads) {
  const Id nothing = type(spv::OpTypeVoid);
  const Id signature = type(spv::OpTypeFunction, {nothing});
  const Id entry = new_id();

  Words words{spv::MagicNumber, kSpirvVersion, /*generator=*/0, next_id_, /*schema=*/0};
  const auto add = [&](spv::Op op, const Words& operands) {
    append_instruction(words, op, operands);
  };
  std::set<std::string_view> extensions;
  for (const auto& [capability, extension] : capabilities_) {
    add(spv::OpCapability, {capability});
    if (!extension.empty()) extensions.insert(extension);
  }
  for (const std::string_view name : extensions) add(spv::OpExtension, string_operand(name));
  add(spv::OpExtInstImport, Words{standard_functions_} + string_operand("GLSL.std.450"));
  const bool is_vulkan_model = capabilities_.contains(spv::CapabilityVulkanMemoryModel);
  add(spv::OpMemoryModel, {spv::AddressingModelLogical,
                           is_vulkan_model ? spv::MemoryModelVulkan : spv::MemoryModelGLSL450});
  add(spv::OpEntryPoint,
      Words{spv::ExecutionModelGLCompute, entry} + string_operand("main") + inputs_);
  add(spv::OpExecutionMode, {entry, spv::ExecutionModeLocalSize, workgroup_threads, 1, 1});
  for (const auto& [mode, operands] : modes_)
    add(spv::OpExecutionMode, Words{entry, mode} + operands);
  words = std::move(words) + decorations_ + globals_;
  add(spv::OpFunction, {nothing, entry, spv::FunctionControlMaskNone, signature});
  add(spv::OpLabel, {first_block_});
  words = std::move(words) + locals_ + prologue_ + body_;
  add(spv::OpFunctionEnd, {});
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)};
}

}  // namespace weft::render
