#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/plan.h"
#include "base/target.h"

namespace weft::detail::custom {

/// A user's WGSL, with the buffers that it declares. wgpu has no reflection, so they are read from
/// the text; all else in it is left for wgpu to judge.
class WgslModule {
 public:
  using Access = ShaderSignature::Access;

  struct Member {
    std::string name;
    /// Absent unless it is a plain f32, i32 or u32, which takes the next four bytes.
    std::optional<DType> dtype;
  };

  struct Declaration {
    ShaderSignature::Buffer place;
    std::string name;
    /// Set if it is made of f32, f16 or i32 alone. Words of u32 may stand for anything.
    std::optional<DType> element;
    std::vector<Member> members;  // Of a struct. Any other type is its own sole member.
  };

  /// Errors start with `subject`.
  WgslModule(const std::string& name, const std::string& source, const std::string& entry_point,
             std::string subject);

  /// In the order of their binding numbers.
  const std::vector<Declaration>& buffers() const { return buffers_; }
  std::vector<Declaration> buffers(Access access) const;
  const plan::Program& program() const { return program_; }

  /// Throws if the target cannot bind so many buffers, or has too little workgroup memory.
  void check_fits(const Target& target) const;

 private:
  std::string subject_;
  std::vector<Declaration> buffers_;
  double workgroup_bytes_ = 0;  // At least.
  plan::Program program_;
};

}  // namespace weft::detail::custom
