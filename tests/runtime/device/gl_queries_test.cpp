// What the test machine's driver never does by itself: lose a context, or lack a clock.
#include <gmock/gmock.h>

#include "runtime/device/gl/readback.h"
#include "runtime/device/gl/timer.h"

namespace weft::device::gl {
namespace {

/// A real context, which reports a loss on request.
class LosableContext final : public Context {
 public:
  void lose() { is_lost_ = true; }

  bool enable(std::string_view extension) override { return real_->enable(extension); }
  std::string renderer() override { return real_->renderer(); }
  int adapter() const override { return real_->adapter(); }
  bool read_pack_buffer(int64_t offset, std::span<std::byte> destination) override {
    return real_->read_pack_buffer(offset, destination);
  }

 private:
  bool enter() override { return true; }
  void leave() override {}
  bool is_lost() override { return is_lost_; }

  std::unique_ptr<Context> real_ = make_context({});
  Current current_{*real_};
  bool is_lost_ = false;
};

TEST(GlReadback, FailsPendingAndLaterReadsOnceTheContextIsLost) {
  LosableContext context;
  Texture texture(context, 16, kStorage, 2048);
  Readback readback(context, [](int64_t) {});
  std::array<std::byte, 16> bytes{};
  std::vector<Error> errors;
  const auto note = [&](const std::optional<Error>& error) { errors.push_back(error.value()); };

  readback.start(texture, 0, bytes, note);
  context.lose();
  readback.start(texture, 0, bytes, note);
  readback.collect(/*wait=*/false);

  ASSERT_EQ(errors.size(), 2);
  for (const Error& error : errors) {
    EXPECT_EQ(error.kind(), ErrorKind::Device);
    EXPECT_THAT(error.what(), ::testing::HasSubstr("the device was lost"));
  }
}

TEST(GlTimer, LaysDispatchesEndToEndWithoutAClock) {
  const std::unique_ptr<Context> context = make_context({});
  const Current current(*context);
  constexpr std::string_view kCode =
      "#version 300 es\nout highp uvec4 result; void main() { result = uvec4(1); }";
  const ShaderHandle vertex_shader = make_vertex_shader(*context);
  const auto program = std::make_shared<GlProgram>(*context, ProgramSource{"ones", kCode, {true}},
                                                   vertex_shader.get());
  program->finish();
  Texture texture(*context, 1 << 20, kStorage, 2048);
  const Range range{&texture, 0, texture.size()};
  const auto binding = std::make_shared<GlBinding>(program, std::span(&range, 1));
  const std::vector<Step> steps(2, prepare(Dispatch{binding, {1 << 16, 1, 1}}));

  Timer timer(*context, /*has_clock=*/false);
  std::vector<TimeSpan> times;
  timer.run(steps, [&](std::span<const TimeSpan> all) { times.assign(all.begin(), all.end()); });
  gl().Finish();
  timer.collect();

  ASSERT_EQ(times.size(), 2);
  EXPECT_EQ(times[0].start, 0);
  EXPECT_EQ(times[1].start, times[0].end);
  EXPECT_GT(times[1].end, times[1].start);
}

}  // namespace
}  // namespace weft::device::gl
