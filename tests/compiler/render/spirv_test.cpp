// The op suite tests what the modules mean. These test their form.
#include "compiler/render/spirv/spirv.h"

#include <gmock/gmock.h>

#include "compiler/kernel/builder.h"
#include "compiler/kernel/halves.h"
#include "support/spirv.h"

namespace weft::render {
namespace {

using kernel::Base;
using kernel::Builder;
using kernel::MemoryRef;
using ::testing::HasSubstr;
using ::testing::Not;

std::string listing_of(Builder& builder) {
  const std::string module = spirv(builder.finish());
  EXPECT_TRUE(weft::testing::is_valid_spirv(module));
  return weft::testing::disassemble(module);
}

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST(Spirv, RoundsToHalvesOnlyWhatWasNotOneAlready) {
  for (const bool copies : {false, true}) {
    Builder builder({.rounds_to_half = true});
    const MemoryRef out = builder.storage(Base::U32, true);
    const kernel::Expr word = builder.load(builder.storage(Base::U32, false), 0);
    builder.store(out, 0, pack_halves(unpack_half(word, 0), unpack_half(word, copies ? 1 : 0)));
    const std::string listing = listing_of(builder);
    EXPECT_EQ(occurrences(listing, "OpFConvert"), copies ? 0 : 1);
    EXPECT_EQ(occurrences(listing, "RoundingModeRTE 16"), copies ? 0 : 1);
  }
}

TEST(Spirv, BindsBuffersInOrderAndThenTheUniforms) {
  Builder builder({});
  const MemoryRef out = builder.storage(Base::F32, true);
  const MemoryRef in = builder.storage(Base::F32, false);
  builder.loop(Dim::size("n", {2, 100}),
               [&](const Dim& step) { builder.store(out, step, builder.load(in, step) + 1); });
  const std::string listing = listing_of(builder);
  for (const char* binding : {"Binding 0", "Binding 1", "Binding 2"}) {
    EXPECT_EQ(occurrences(listing, binding), 1) << binding;
  }
  EXPECT_EQ(occurrences(listing, "NonWritable"), 1);
  EXPECT_THAT(listing, Not(HasSubstr("Aliased")));
}

TEST(Spirv, KeepsAVectorAccessWholeBesideAScalarOne) {
  Builder builder({});
  const MemoryRef out = builder.storage(Base::U32, true);
  builder.store(out, kernel::lane(), builder.value_of(kernel::lane()));
  builder.store(out, 4, builder.value_of(7));
  const std::string listing = listing_of(builder);
  EXPECT_EQ(occurrences(listing, "OpStore"), 2);
  EXPECT_EQ(occurrences(listing, "Binding 0"), 2);
  EXPECT_EQ(occurrences(listing, "Aliased"), 2);
}

TEST(Spirv, AvoidsTheSignedRemainderThatVulkanLeavesUndefined) {
  Builder builder({});
  const MemoryRef numbers = builder.storage(Base::I32, true);
  builder.store(numbers, 0, builder.load(numbers, 1) % builder.load(numbers, 2));
  const std::string listing = listing_of(builder);
  EXPECT_THAT(listing, HasSubstr("OpSDiv"));
  EXPECT_THAT(listing, Not(HasSubstr("OpSRem")));
}

TEST(Spirv, ReturnsFromWithinALoop) {
  Builder builder({});
  const MemoryRef words = builder.storage(Base::U32, true);
  builder.loop(9, [&](const Dim& step) {
    builder.return_if(builder.load(words, step) == 0);
    builder.atomic(kernel::Statement::Kind::AtomicOr, words, step, builder.value_of(1));
  });
  const std::string listing = listing_of(builder);
  EXPECT_EQ(occurrences(listing, "OpReturn"), 2);
  EXPECT_THAT(listing, HasSubstr("OpAtomicLoad"));
}

}  // namespace
}  // namespace weft::render
