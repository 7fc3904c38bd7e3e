#include "compiler/render/wgsl.h"

#include <gmock/gmock.h>

#include <limits>

#include "compiler/kernel/builder.h"

namespace weft::render {
namespace {

using kernel::Base;
using kernel::Builder;
using kernel::MemoryRef;
using ::testing::HasSubstr;

TEST(Wgsl, PrintsAWholeKernel) {
  Builder builder({});
  const MemoryRef out = builder.storage(Base::F32, true);
  const MemoryRef in = builder.storage(Base::F32, false);
  builder.loop(Dim::size("n", {2, 100}), [&](const Dim& step) {
    const Dim at = kernel::quad_lanes(step);
    builder.store(out, at, (builder.load(in, at) + 1) * -2);
  });
  EXPECT_EQ(wgsl(builder.finish()),
            R"(@group(0) @binding(0) var<storage, read_write> buffer0: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read> buffer1: array<vec4<f32>>;
@group(0) @binding(2) var<uniform> sizes: array<vec4<u32>, 1>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) group: vec3<u32>,
        @builtin(local_invocation_index) thread: u32) {
  for (var v0 = 0u; v0 < sizes[0].x; v0++) {
    let v1 = buffer1[v0];
    buffer0[v0] = (v1 + vec4<f32>(1f)) * vec4<f32>(-2f);
  }
}
)");
}

TEST(Wgsl, ShowsFastMathNoInfinity) {
  Builder builder({.infinities = Infinities::AssumedAbsent});
  const MemoryRef buffer = builder.storage(Base::F32, true);
  const double masked = -std::numeric_limits<double>::infinity();
  const MemoryRef maximum = builder.variable(builder.number({Base::F32, kLanes}, masked));
  const kernel::Expr x = builder.load(buffer, kernel::lane());
  builder.store(buffer, kernel::lane(), max(builder.load(maximum), select(x < 0, masked, x)));
  EXPECT_THAT(wgsl(builder.finish()), ::testing::AllOf(HasSubstr("sizes[0].x ^ "),
                                                       ::testing::Not(HasSubstr("float_bits"))));
}

TEST(Wgsl, WritesInfinityByItsBits) {
  Builder builder({.infinities = Infinities::Kept});
  builder.store(builder.storage(Base::F32, true), 0,
                builder.number({Base::F32}, std::numeric_limits<double>::infinity()));
  EXPECT_THAT(wgsl(builder.finish()), HasSubstr("buffer0[0u] = float_bits(0x7f800000u);"));
}

TEST(Wgsl, NeverStoresToOneLaneOfAVector) {
  Builder builder({});
  const MemoryRef out = builder.storage(Base::U32, true);
  builder.store(out, kernel::lane(), builder.value_of(kernel::lane()));
  builder.store(out, 4, builder.value_of(7));
  const std::string text = wgsl(builder.finish());
  EXPECT_THAT(text, HasSubstr("buffer0: array<u32>"));
  EXPECT_THAT(text, HasSubstr("buffer0[4u] = 7u;"));
}

}  // namespace
}  // namespace weft::render
