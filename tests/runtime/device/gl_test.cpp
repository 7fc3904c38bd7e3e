#include <gmock/gmock.h>

#include <cstring>
#include <numeric>
#include <thread>

#include "runtime/device/gl/backend.h"
#include "runtime/device/gl/capabilities.h"
#include "support/errors.h"

namespace weft::device::gl {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using weft::testing::error_of;
using Words = std::vector<uint32_t>;

std::string shader(int buffers, std::string_view rest) {
  return fmt::format(R"(#version 300 es
precision highp float;
precision highp int;
precision highp usampler2D;
precision highp usampler2DArray;
uniform uint width_bits[{}];
uint texel(int b) {{ return uint(gl_FragCoord.y) << width_bits[b] | uint(gl_FragCoord.x); }}
ivec2 place(int b, uint t) {{ return ivec2(t & ((1u << width_bits[b]) - 1u), t >> width_bits[b]); }}
{})",
                     buffers, rest);
}

std::string add_uniform() {
  return shader(2, R"(
uniform usampler2D buffer0;
layout(std140) uniform Sizes { uint amount; };
out uvec4 result;
void main() { result = texelFetch(buffer0, place(0, texel(1)), 0) + amount; })");
}

Words words_from(uint32_t first, size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

class GlDeviceTest : public ::testing::Test {
 protected:
  BufferPtr upload(const Words& words, Usage usage = kStorage) {
    BufferPtr buffer = device_->allocate(std::ssize(words) * 4, usage, Hint::None);
    device_->write(buffer, 0, std::as_bytes(std::span(words)));
    return buffer;
  }

  void start_read(const BufferPtr& buffer, Words& words, int64_t offset = 0) {
    words.resize((buffer->size() - offset) / 4);
    device_->read(buffer, offset, std::as_writable_bytes(std::span(words)),
                  [](const std::optional<Error>& error) { EXPECT_FALSE(error); });
  }

  Words download(const BufferPtr& buffer, int64_t offset = 0) {
    Words words;
    start_read(buffer, words, offset);
    device_->poll(true);
    return words;
  }

  static Range whole(const BufferPtr& buffer) { return {buffer.get(), 0, buffer->size()}; }

  ProgramPtr compile(const std::string& code, std::vector<bool> writes, bool uniforms = false) {
    const ProgramSource source{"example", code, std::move(writes), uniforms};
    return device_->compile({&source, 1}, {}).front();
  }

  Dispatch dispatch(const ProgramPtr& program, const std::vector<Range>& ranges,
                    uint32_t run = UINT32_MAX, uint32_t runs = 1) {
    return {device_->bind(program, ranges), {run, runs, 1}};
  }

  Dispatch add_ten(const BufferPtr& source, const BufferPtr& result, uint32_t run = UINT32_MAX,
                   uint32_t runs = 1) {
    if (!add_) add_ = compile(add_uniform(), {false, true}, true);
    return dispatch(add_, {whole(source), whole(result), whole(ten_)}, run, runs);
  }

  void run(std::vector<Command> commands) { device_->submit(device_->record(std::move(commands))); }

  std::unique_ptr<Device> device_ = open();
  BufferPtr ten_ = upload({10}, kUniforms);
  ProgramPtr add_;
};

TEST_F(GlDeviceTest, SubmitsOneBatchManyTimesAndMakesNothingNew) {
  const BufferPtr a = upload({1, 2, 0xffff0000});
  const BufferPtr b = upload({0, 0, 0});
  const BatchPtr batch = device_->record({add_ten(a, b), add_ten(b, a)});
  device_->submit(batch);
  EXPECT_THAT(download(a), ElementsAre(21, 22, 0xffff0014));

  const Counters warm = device_->counters();
  for (int i = 0; i < 200; ++i) device_->submit(batch);
  EXPECT_THAT(download(a), ElementsAre(4021, 4022, 0xffff0000 + 4020));
  EXPECT_EQ(device_->counters(), warm);
}

TEST_F(GlDeviceTest, KeepsWritesSubmissionsAndReadsInOrder) {
  const BufferPtr a = upload({0});
  const BufferPtr b = upload({0});
  const BatchPtr batch = device_->record({add_ten(a, b)});
  std::vector<Words> results(50);
  for (uint32_t i = 0; i < 50; ++i) {
    device_->write(a, 0, std::as_bytes(std::span(&i, 1)));
    device_->submit(batch);
    start_read(b, results[i]);
  }
  device_->poll(true);
  for (uint32_t i = 0; i < 50; ++i) EXPECT_THAT(results[i], ElementsAre(i + 10));
}

TEST_F(GlDeviceTest, FinishesAReadWithoutWaiting) {
  const BufferPtr buffer = upload({7});
  uint32_t word = 0;
  bool is_done = false;
  device_->read(buffer, 0, std::as_writable_bytes(std::span(&word, 1)),
                [&](const std::optional<Error>&) { is_done = true; });
  while (!is_done) device_->poll(false);
  EXPECT_EQ(word, 7);
}

TEST_F(GlDeviceTest, DrawsInBandsBetweenTexturesOfDifferentWidths) {
  const BufferPtr source = upload(words_from(0, 20000));
  for (const uint32_t texels : {1, 5, 32, 100, 1009}) {
    const BufferPtr result = upload(Words(size_t{4} * 1009));
    run({add_ten(source, result, texels, (1009 + texels - 1) / texels)});
    EXPECT_EQ(download(result), words_from(10, size_t{4} * 1009)) << texels;
  }
}

TEST_F(GlDeviceTest, WritesAndSamplesEveryFormat) {
  for (const TexelFormat format : {TexelFormat{1, 1}, {2, 1}, {1, 3}, {4, 4}}) {
    const std::string sizes =
        fmt::format("const uint C = {}u, P = {}u;", format.channels, format.planes);
    std::string stores;
    for (int p = 0; p < format.planes; ++p) {
      stores += fmt::format("planes[{0}] = (texel(0) * P + {0}u) * C + uvec4(0, 1, 2, 3);", p);
    }
    const std::string count = fmt::format(
        "{} layout(location = 0) out uvec4 planes[P]; void main() {{ {} }}", sizes, stores);
    const std::string gather = fmt::format(
        R"({} uniform {} buffer1; uniform usampler2D buffer2; out uvec4 result;
uint load(uint w) {{ return texelFetch(buffer1, ivec{}(ivec3(place(1, w / (C * P)), w / C % P)), 0)[w % C]; }}
void main() {{ for (uint i = 0u; i < 4u; ++i) result[i] = load(texel(0) * 4u + i); }})",
        sizes, format.planes > 1 ? "usampler2DArray" : "usampler2D", format.planes > 1 ? 3 : 2);

    const BufferPtr packed = device_->allocate(4000, {.format = format}, Hint::None);
    const BufferPtr unused = upload({0});
    const BufferPtr result = upload(Words(1000));
    run({dispatch(compile(shader(1, count), {true}), {whole(packed)}),
         dispatch(compile(shader(3, gather), {true, false, false}),
                  {whole(result), whole(packed), whole(unused)})});
    EXPECT_EQ(download(result), words_from(0, 1000)) << sizes;
  }
}

TEST_F(GlDeviceTest, BindsUniformsByRange) {
  const int64_t offset = device_->target().binding_alignment;
  const BufferPtr sizes = upload(words_from(0, offset / 4 + 1), kUniforms);
  const BufferPtr a = upload({1});
  const BufferPtr b = upload({0});
  run({add_ten(a, b), dispatch(add_, {whole(b), whole(a), {sizes.get(), offset, 4}})});
  EXPECT_THAT(download(a), ElementsAre(11 + offset / 4));
}

TEST_F(GlDeviceTest, CopiesTexelsBetweenWidths) {
  const BufferPtr from = upload(words_from(0xfff00000, 4000));
  const BufferPtr to = upload(Words(400, 7));
  run({Copy{{from.get(), 160, 1200}, {to.get(), 48, 1200}}});
  Words expected(400, 7);
  std::iota(&expected[12], &expected[312], 0xfff00000 + 40);
  EXPECT_EQ(download(to), expected);
  EXPECT_THAT(error_of([&] { run({Copy{{from.get(), 4, 16}, {to.get(), 0, 16}}}); }),
              HasSubstr("whole texels"));
}

TEST_F(GlDeviceTest, ClearsAndReadsAnyWords) {
  for (const auto& [first, count] : {std::pair(0, 1), {5, 2}, {3, 70}, {8, 92}}) {
    Words expected = words_from(1, 100);
    const BufferPtr buffer = upload(expected);
    const BufferPtr result = upload(Words(100));
    run({Clear{{buffer.get(), int64_t{4} * first, int64_t{4} * count}}, add_ten(buffer, result)});
    std::fill_n(&expected[first], count, 0);
    for (uint32_t& word : expected) word += 10;
    EXPECT_EQ(download(result), expected);
    EXPECT_EQ(download(result, int64_t{4} * first),
              Words(expected.begin() + first, expected.end()));
  }
}

TEST_F(GlDeviceTest, PadsAWriteToAWholeTexel) {
  const BufferPtr buffer = upload(Words(9, 7));
  const std::byte five{5};
  device_->write(buffer, 16, {&five, 1});
  EXPECT_THAT(download(buffer), ElementsAre(7, 7, 7, 7, 5, 0, 0, 0, 7));
  EXPECT_THAT(error_of([&] { device_->write(buffer, 4, {&five, 1}); }), HasSubstr("at a texel"));
}

TEST_F(GlDeviceTest, WritesFromAnUnalignedAddress) {
  const Words words = words_from(0, 200003);
  std::vector<std::byte> shifted(words.size() * 4 + 1);
  std::memcpy(&shifted[1], words.data(), words.size() * 4);
  const BufferPtr buffer = device_->allocate(std::ssize(words) * 4, kStorage, Hint::None);
  device_->write(buffer, 0, std::span(shifted).subspan(1));
  EXPECT_TRUE(download(buffer) == words);
}

TEST_F(GlDeviceTest, MovesALargeBufferThroughBoundedStaging) {
  int64_t staging = 0;
  int64_t peak = 0;
  device_->observe_staging([&](int64_t bytes) { peak = std::max(peak, staging += bytes); });
  const size_t count = (size_t{32} << 20) - 1;
  EXPECT_TRUE(download(upload(words_from(0, count)), 4) == words_from(1, count - 1));
  EXPECT_EQ(peak, 64 << 20);
  device_->trim();
  EXPECT_EQ(staging, 0);
}

TEST_F(GlDeviceTest, LetsABufferGoWhileWorkStillUsesIt) {
  BufferPtr source = upload({1});
  const BufferPtr result = upload({0});
  run({add_ten(source, result)});
  device_->flush();
  source.reset();
  EXPECT_THAT(download(result), ElementsAre(11));
}

TEST_F(GlDeviceTest, MovesBetweenThreadsBesideAnotherDevice) {
  const BufferPtr a = upload({1});
  BufferPtr b = upload({0});
  const std::unique_ptr<Device> other = open();
  const BufferPtr others = other->allocate(4, kStorage, Hint::None);
  std::thread([&] { run({add_ten(a, b), add_ten(b, a)}); }).join();
  other->submit(other->record({Clear{whole(others)}}));
  std::thread([&] { b.reset(); }).join();
  EXPECT_THAT(download(a), ElementsAre(21));
}

TEST_F(GlDeviceTest, LeavesTheApplicationsContextCurrent) {
  const std::unique_ptr<Context> application = make_context({});
  const Current current(*application);
  gl().ActiveTexture(GL_TEXTURE7);
  const BufferPtr a = upload({1});
  const BufferPtr b = upload({0});
  run({add_ten(a, b)});
  EXPECT_THAT(download(b), ElementsAre(11));
  EXPECT_EQ(get_integer(GL_ACTIVE_TEXTURE), GL_TEXTURE7);
}

TEST_F(GlDeviceTest, TimesEachDispatch) {
  const BufferPtr a = upload({5});
  const BufferPtr b = upload({0});
  std::vector<TimeSpan> times;
  device_->submit_timed(
      device_->record({Clear{whole(a)}, add_ten(a, b), add_ten(b, a)}),
      [&](std::span<const TimeSpan> part) { times.assign(part.begin(), part.end()); });
  EXPECT_THAT(download(a), ElementsAre(20));
  ASSERT_EQ(times.size(), 2);
  for (const TimeSpan& time : times) EXPECT_LE(time.start, time.end);
  EXPECT_LT(times.front().start, times.back().end);
}

TEST_F(GlDeviceTest, CompilesManyProgramsAndReportsProgress) {
  const std::string code = add_uniform();
  const std::vector<ProgramSource> sources(3, {"add", code, {false, true}, true});
  std::vector<size_t> reports;
  EXPECT_EQ(device_->compile(sources, [&](size_t done) { reports.push_back(done); }).size(), 3);
  EXPECT_THAT(reports, ElementsAre(1, 2, 3));
}

TEST_F(GlDeviceTest, NamesTheKernelInAnErrorAndGoesOn) {
  EXPECT_THAT(error_of([&] { compile(shader(1, "void main() { misspelt = 1; }"), {true}); }),
              AllOf(HasSubstr("kernel example"), HasSubstr("misspelt"), Not(HasSubstr("\n"))));
  const BufferPtr a = upload({1});
  EXPECT_THAT(error_of([&] { add_ten(a, a); }),
              HasSubstr("kernel example reads the texture that it writes"));
  EXPECT_THAT(error_of([&] { device_->allocate(int64_t{1} << 60, kStorage, Hint::None); }),
              HasSubstr("cannot allocate"));
  EXPECT_THAT(download(a), ElementsAre(1));
}

TEST(GlAdapters, KeepToTheGuaranteedLimitsOnRequest) {
  const auto device = open({.full_limits = false});
  const Target& target = device->target();
  EXPECT_EQ(target.language, Language::Glsl);
  EXPECT_FALSE(target.has_compute);
  EXPECT_EQ(target.max_planes, 4);
  EXPECT_EQ(target.max_storage_buffers, 16);
  EXPECT_EQ(target.max_buffer_bytes, 2048 * 2048 * 16);
  EXPECT_TRUE(device->info().features.empty());
  EXPECT_NE(device->allocate(target.max_buffer_bytes, kStorage, Hint::None), nullptr);
  EXPECT_THAT(
      error_of([&] { device->allocate(target.max_buffer_bytes, {.format = {1, 1}}, Hint::None); }),
      HasSubstr("holds 16777216 at 4 bytes a texel"));
}

TEST(GlAdapters, TakeOnlyAsManyPlanesAsAPixelHasBitsFor) {
  static GLsizei attached;
  static GLsizei allowed;
  auto& functions = const_cast<Functions&>(gl());
  static const Functions kReal = functions;
  functions.DrawBuffers = [](GLsizei count, const GLenum* names) {
    kReal.DrawBuffers(attached = count, names);
  };
  functions.CheckFramebufferStatus = [](GLenum /*target*/) -> GLenum {
    return attached > allowed ? GL_FRAMEBUFFER_UNSUPPORTED : GL_FRAMEBUFFER_COMPLETE;
  };
  for (const int bits : {128, 256, 512}) {
    allowed = bits / 128;
    EXPECT_EQ(open({})->target().max_planes, allowed);
  }
  functions = kReal;
}

TEST(GlAdapters, OpenByIndexWithTheirFullLimits) {
  EXPECT_EQ(open({.adapter = 0})->info().limits, list_adapters().at(0).limits);
  EXPECT_THAT(error_of([] { open({.adapter = 99}); }), HasSubstr("there is no GL adapter 99"));
}

}  // namespace
}  // namespace weft::device::gl
