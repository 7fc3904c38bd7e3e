// WgslModule is a user's WGSL with the buffers that it declares. wgpu has no reflection, so the
// declarations are scanned from the text; wgpu validates the rest.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/plan.h"
#include "base/target.h"

namespace weft::detail::custom {

class WgslModule {
 public:
  using Access = ShaderSignature::Access;

  struct Member {
    std::string name;
    /// Absent unless the member is a plain f32, i32 or u32, which takes the next four bytes.
    std::optional<DType> dtype;
  };

  struct Declaration {
    ShaderSignature::Buffer place;
    std::string name;
    /// Set if the buffer holds only f32, f16 or i32. A u32 buffer may hold any type.
    std::optional<DType> element;
    std::vector<Member> members;  // A type other than a struct is its own only member.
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
  double workgroup_bytes_ = 0;  // A lower bound.
  plan::Program program_;
};

}  // namespace weft::detail::custom
