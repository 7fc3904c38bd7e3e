// Assembles a SPIR-V module that has one function, a compute shader's `main`.
#pragma once

#include <spirv/unified1/GLSL.std.450.h>

#include <cstdint>
#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace weft::render {

class SpirvModule {
 public:
  using Id = uint32_t;
  using Words = std::vector<uint32_t>;

  /// Where in the function an instruction goes. What the prologue computes is known everywhere.
  enum class Place : uint8_t { Prologue, Body };

  SpirvModule();

  Id new_id() { return next_id_++; }
  /// Declares a capability, and the extension that brings it, if any. May be repeated.
  void require(spv::Capability capability, std::string_view extension = {});

  /// Gives the entry point an execution mode. May be repeated.
  void set_mode(spv::ExecutionMode mode, const Words& operands) { modes_.emplace(mode, operands); }

  /// Equal types are one type, and equal constants one constant.
  Id type(spv::Op op, const Words& operands = {});
  Id constant(spv::Op op, Id type, const Words& operands = {});
  /// A type that is not deduplicated, so that it can be decorated.
  Id distinct_type(spv::Op op, const Words& operands);
  Id pointer_type(spv::StorageClass storage, Id pointee);
  Id variable(spv::StorageClass storage, Id type);

  void decorate(Id target, spv::Decoration decoration, const Words& operands = {});
  void decorate_member(Id structure, uint32_t member, spv::Decoration decoration,
                       const Words& operands = {});

  /// Appends an instruction that has a result.
  Id compute(spv::Op op, Id type, const Words& operands, Place place = Place::Body);
  Id compute(GLSLstd450 function, Id type, const Words& operands);
  /// Appends any instruction to the body, with exactly these operands.
  void emit(spv::Op op, const Words& operands = {});

  void begin_block(Id label);
  Id current_block() const { return current_block_; }

  /// The module's bytes. The last block must have ended.
  std::string finish(uint32_t workgroup_threads);

 private:
  Id next_id_ = 1;
  Id standard_functions_ = new_id();
  Id first_block_ = new_id();
  Id current_block_ = first_block_;
  std::map<spv::Capability, std::string> capabilities_;
  std::set<std::pair<spv::ExecutionMode, Words>> modes_;
  std::map<Words, Id> known_;  // Types and constants, by opcode and operands.
  Words inputs_;

  // The sections, in the order that the format prescribes.
  Words decorations_;
  Words globals_;
  Words locals_;
  Words prologue_;
  Words body_;
};

}  // namespace weft::render
