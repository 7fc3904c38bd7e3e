#include "runtime/device/programs.h"

#include "compiler/kernel/builder.h"
#include "compiler/render/spirv/spirv.h"
#include "compiler/render/wgsl.h"

namespace weft::testing {

std::string add_uniform_shader(Language language) {
  using kernel::Base;
  kernel::Builder builder({});
  const kernel::MemoryRef source = builder.storage(Base::U32, false);
  const kernel::MemoryRef result = builder.storage(Base::U32, true);
  const Dim at = builder.bind(builder.emit({kernel::Operation::GroupId, {Base::U32}}), 1 << 16);
  builder.store(result, at,
                builder.load(source, at) + builder.value_of(Dim::size("amount", {1, 100})));
  const kernel::Kernel kernel = builder.finish();
  return language == Language::SpirV ? render::spirv(kernel) : render::wgsl(kernel);
}

}  // namespace weft::testing
