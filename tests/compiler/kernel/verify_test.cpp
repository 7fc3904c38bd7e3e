#include "compiler/kernel/verify.h"

#include <gmock/gmock.h>

#include "compiler/kernel/builder.h"
#include "support/errors.h"

namespace weft::kernel {
namespace {

using ::testing::HasSubstr;

/// What the verifier says of a kernel of 64 threads, in which `body` gets the thread's number.
std::string verdict(const std::function<void(Builder&, const Dim&)>& body) {
  Builder builder({});
  builder.set_launch(64, {1, 1, 1});
  body(builder,
       builder.bind(builder.emit({.operation = Operation::ThreadId, .type = {Base::U32}}), 64));
  return testing::error_of([&] { verify(builder.finish(), {}); });
}

TEST(KernelVerifier, WantsEveryThreadAtABarrier) {
  const auto in_loop = [](Builder& b, const Dim&) {
    b.loop(Dim::size("n", {2, 9}), [&](const Dim&) { b.barrier(); });
  };
  const auto in_branch = [](Builder& b, const Dim& thread) {
    b.if_then(b.within(thread, 8), [&] { b.barrier(); });
  };
  const auto after_return = [](Builder& b, const Dim& thread) {
    b.return_if(b.within(thread, 8));
    b.barrier();
  };
  EXPECT_EQ(verdict(in_loop), "(no error)");
  EXPECT_THAT(verdict(in_branch), HasSubstr("not every thread reaches a barrier"));
  EXPECT_THAT(verdict(after_return), HasSubstr("not every thread reaches a barrier"));
}

TEST(KernelVerifier, RejectsAValueThatLeftItsBlock) {
  const auto leak = [](Builder& b, const Dim& thread) {
    const MemoryRef buffer = b.storage(Base::U32, true);
    Expr inner;
    b.if_then(b.within(thread, 8), [&] { inner = b.load(buffer, thread); });
    b.store(buffer, thread, inner);
  };
  EXPECT_THAT(verdict(leak), HasSubstr("used where it is not defined"));
}

TEST(KernelVerifier, HoldsKernelsToTheTargetsLimits) {
  const auto buffers = [](Builder& b, const Dim&) {
    for (int i = 0; i < 9; ++i) b.storage(Base::F32, false);
  };
  const auto memory = [](Builder& b, const Dim&) { b.shared({Base::F32, kLanes}, 1025); };
  const auto threads = [](Builder& b, const Dim&) { b.set_launch(512, {1, 1, 1}); };
  EXPECT_THAT(verdict(buffers), HasSubstr("too many buffers"));
  EXPECT_THAT(verdict(memory), HasSubstr("too much shared memory"));
  EXPECT_THAT(verdict(threads), HasSubstr("too many threads"));
}

}  // namespace
}  // namespace weft::kernel
