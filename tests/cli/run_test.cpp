#include <weft/device.h>
#include <weft/io.h>

#include <cmath>

#include "cli/command.h"
#include "support/arrays.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

const Array kA({1, 2}, std::vector{1.0F, 2.0F});
const Array kB({1, 2}, std::vector{3.0F, 5.0F});
const std::string kPicture = WEFT_SOURCE_DIR "/tests/formats/data/rgba.png";

class RunTest : public CommandTest {
 protected:
  static Arguments on_cpu(const std::string& model, Arguments flags) {
    flags.insert(flags.begin(), {"run", model, "--device", "cpu"});
    return flags;
  }

  NamedArrays results_of(const OnnxBuilder& model, Arguments flags) {
    flags.insert(flags.end(), {"--output", folder.path("out.npz")});
    output_of(on_cpu(save(model), flags));
    return load_arrays(folder.path("out.npz"));
  }

  std::string refusal_of(const OnnxBuilder& model, const Arguments& flags) {
    return failure_of(on_cpu(save(model), flags));
  }
};

TEST_F(RunTest, SavesEachOutputUnderItsNameOnEveryDevice) {
  for (const char* device : {"cpu", "vulkan", "webgpu", "auto"}) {
    const std::string out = folder.path(device);
    output_of({"run", "--input", "a=" + save(kA, "a"), "--input", "b=" + save(kB, "b"),
               save(two_input_model()), "--output", out, "--device", device});
    const NamedArrays outputs = load_arrays(out);
    EXPECT_TRUE(arrays_close(outputs.at("sum"), Array({1, 2}, std::vector{4.0F, 7.0F})));
    EXPECT_TRUE(arrays_close(outputs.at("product"), Array({1, 2}, std::vector{3.0F, 10.0F})));
  }
}

TEST_F(RunTest, SummarisesOutputsWithTheDeviceAndTime) {
  const Array x({9}, std::vector<float>{1, 2, 3, 4, 9.5, 6, 7, NAN, -0.5});
  EXPECT_THAT(output_of(on_cpu(save(identity_model(DType::F32, {9})), {"-i", save(x, "x")})),
              AllOf(HasSubstr("y: float32[9]\n  [1, 2, 3, 4, 9.5, 6, 7, nan, ...]\n"
                              "  min -0.5, max 9.5 at [4], mean 4\n  1 NaN or infinite\n"),
                    HasSubstr("device: "), HasSubstr("(cpu, reference)"), HasSubstr("time: ")));
}

TEST_F(RunTest, AnArchiveSuppliesInputsByName) {
  const std::string both = folder.path("both.npz");
  save_npz(both, {{"a", kA}, {"b", kB}});
  EXPECT_EQ(results_of(two_input_model(), {"-i", both}).at("sum").to_vector<int>(),
            (std::vector{4, 7}));
  const Arguments one_member = {"-i", "b=" + both, "-i", "a=" + save(kB, "b")};
  EXPECT_EQ(results_of(two_input_model(), one_member).at("sum").to_vector<int>(),
            (std::vector{6, 10}));
}

TEST_F(RunTest, TheOnlyInputNeedsNoName) {
  save_npz(folder.path("x.npz"), {{"arr_0", kA}});
  for (const std::string& file : {folder.path("x.npz"), save(kA, "lr=0.1.npy"),
                                  folder.write("x.pb", tensor_proto("other", kA))}) {
    EXPECT_TRUE(
        arrays_close(results_of(identity_model(DType::F32, {1, 2}), {"-i", file}).at("y"), kA));
  }
}

TEST_F(RunTest, ConvertsInputsWithANote) {
  const std::string model = save(identity_model(DType::I64, {1, 2}));
  const std::string out = folder.path("y.npy");
  const Outcome outcome = weft(on_cpu(model, {"-i", save(kA.astype(DType::I32), "x"), "-o", out}));
  EXPECT_THAT(outcome.err, HasSubstr("converted from int32 to int64 for input 'x'"));
  EXPECT_EQ(detect_format(out), FileFormat::Npy);
  EXPECT_TRUE(arrays_close(load_array(out), kA.astype(DType::I64)));

  const Arguments tenth = {"-i", save(Array({1}, std::vector{0.1}), "x")};
  EXPECT_TRUE(arrays_close(results_of(identity_model(DType::F32, {1}), tenth).at("y"),
                           Array({1}, std::vector{0.1F})));
}

TEST_F(RunTest, RefusesAConversionThatChangesAValue) {
  const auto refusal = [&](auto value, DType dtype) {
    return refusal_of(identity_model(dtype, {1}),
                      {"-i", save(Array({1}, std::vector{value}), "x")});
  };
  EXPECT_THAT(refusal(int64_t{1} << 40, DType::I32),
              HasSubstr("takes int32, which cannot hold the int64 value 1099511627776 at [0]"));
  EXPECT_THAT(refusal(int64_t{-1}, DType::U64), HasSubstr("value -1"));
  EXPECT_THAT(refusal(16777217, DType::F32), HasSubstr("value 16777217"));
  EXPECT_THAT(refusal(1.5F, DType::I64), HasSubstr("value 1.5"));
  EXPECT_THAT(refusal(1e300, DType::F32), HasSubstr("value 1e+300"));
}

TEST_F(RunTest, FitsAPictureToTheInput) {
  const auto fitted = [&](const std::vector<OnnxBuilder::Axis>& axes, Arguments flags = {}) {
    flags.insert(flags.end(), {"--input", kPicture});
    return results_of(identity_model(DType::F32, axes), flags).at("y");
  };
  EXPECT_EQ(fitted({"n", 3, 8, 5}).shape(), (Shape{1, 3, 8, 5}));
  EXPECT_EQ(fitted({8, 5, 1}).shape(), (Shape{8, 5, 1}));
  EXPECT_EQ(fitted({"n", 8, 5}).shape(), (Shape{1, 8, 5}));
  EXPECT_EQ(fitted({8, 5}).shape(), (Shape{8, 5}));
  EXPECT_EQ(fitted({"n", "c", "h", "w"}).shape(), (Shape{1, 3, 6, 11}));
  EXPECT_EQ(fitted({"n", "h", "w", "c"}, {"--layout", "nhwc", "--size", "2x5"}).shape(),
            (Shape{1, 2, 5, 3}));

  const ImageOptions options{
      .height = 5, .width = 5, .shorter_side = 8, .scale = 2, .mean = {-1, 2, 3}, .stddev = {4}};
  EXPECT_TRUE(arrays_close(
      fitted({3, 5, 5}, {"--resize", "8", "--scale", "2", "--mean", "-1,2,3", "--std", "4"}),
      load_image(kPicture, options)));
}

TEST_F(RunTest, SaysWhatATransparentPictureIsLaidOver) {
  const std::string model = save(identity_model(DType::F32, {3, 6, 11}));
  const std::string out = folder.path("y.npy");
  EXPECT_THAT(weft(on_cpu(model, {"-i", kPicture})).err, HasSubstr("laid over white"));
  const Outcome outcome =
      weft(on_cpu(model, {"-i", kPicture, "--background", "0,0,255", "-o", out}));
  EXPECT_THAT(outcome.err, HasSubstr("laid over the given background"));
  EXPECT_TRUE(arrays_close(load_array(out), load_image(kPicture, {.background = {0, 0, 255}})));
}

TEST_F(RunTest, AnIntegerInputGetsThePixelsAsTheyAre) {
  const NamedArrays outputs = results_of(identity_model(DType::U8, {6, 11, 4}), {"-i", kPicture});
  const NamedArrays expected = load_arrays(WEFT_SOURCE_DIR "/tests/formats/data/pictures.npz");
  EXPECT_TRUE(arrays_close(outputs.at("y"), expected.at("rgba.png")));
  EXPECT_THAT(refusal_of(identity_model(DType::I8, {6, 11, 4}), {"-i", kPicture}),
              HasSubstr("takes int8, which cannot hold these pixels"));
}

TEST_F(RunTest, RanksClassesWithLabelsFromAnyEditor) {
  const std::string model = save(identity_model(DType::F32, {1, 3}));
  const Array probabilities({1, 3}, std::vector{0.25F, 0.125F, 0.625F});
  const Array logits({1, 3}, std::vector{std::log(2.0F), 0.0F, std::log(5.0F)});
  const auto utf16 = [](std::u16string_view text, int first_shift) {
    std::string bytes;
    for (const char16_t unit : text) {
      for (const int shift : {first_shift, 8 - first_shift})
        bytes += static_cast<char>(unit >> shift);
    }
    return bytes;
  };
  for (const std::string& text : Arguments{
           utf16(u"\ufeffcat\r\ndog\r\nsea lion\r\n", 0), utf16(u"\ufeffcat\ndog\nsea lion", 8),
           "cat\ndog\nsea lion", "\ufeffcat\r\ndog\r\nsea lion \r\n\r\n", "cat\rdog\rsea lion\r"}) {
    for (const Array& scores : {probabilities, logits}) {
      const Arguments flags = {"-i", save(scores, "x"), "--labels", folder.write("labels", text)};
      EXPECT_THAT(
          output_of(on_cpu(model, flags)),
          ::testing::ContainsRegex("62.5%  sea lion  .class 2.*\n.*25.0%  cat  .*\n.*12.5%  dog "));
    }
  }
}

TEST_F(RunTest, BadInputGetsOneLineAndLeavesTheOutputFile) {
  const std::string a = "a=" + save(kA, "a");
  const std::string b = "b=" + save(kB, "b");
  save_npz(folder.path("extra"), {{"a", kA}, {"b", kB}, {"c", kB}});
  const std::pair<Arguments, std::string> cases[] = {
      {{"-i", a}, "no value for input 'b' (float32[batch, 2])"},
      {{"-i", "c=" + folder.path("a")}, "the model has no input 'c'; it takes 'a', 'b'"},
      {{"-i", folder.path("extra")}, "the model has no input 'c'"},
      {{"-i", folder.path("a")}, "say which input"},
      {{"-i", "a="}, "'a=' names no file"},
      {{"-i", a, "-i", a}, "input 'a' is given twice"},
      {{"-i", a, "-i", "b=" + folder.path("absent")}, "absent: No such file"},
      {{"-i", a, "-i", "b=" + save(Array({3}, std::vector<float>(3)), "three")},
       "three: input 'b' must be float32[batch, 2], but is float32[3]"},
      {{"-i", a, "-i", b, "--labels", folder.write("one", "cat")}, "it has 1 label, but no output"},
      {{"-i", a, "-i", b, "--labels", folder.write("cut", "\xff\xfe?")},
       "UTF-16; save it as UTF-8"},
  };
  const std::string out = folder.write("out.npz", "precious");
  for (auto [flags, cause] : cases) {
    flags.insert(flags.end(), {"--output", out});
    EXPECT_THAT(refusal_of(two_input_model(), flags), HasSubstr(cause));
    EXPECT_EQ(read_file(out), "precious");
  }
  EXPECT_THAT(refusal_of(two_input_model(), {"-i", a, "-i", b, "-o", folder.path("out.npy")}),
              HasSubstr("the model has 2 outputs"));
  EXPECT_THAT(refusal_of(identity_model(DType::F32, {1, 5, 8, 8}), {"-i", kPicture}),
              HasSubstr("float32[1, 5, 8, 8], not one picture"));
}

#ifndef _WIN32  // It has no pseudo-terminals of this kind.
TEST_F(RunTest, ShowsProgressOnlyOnATerminal) {
  const Arguments arguments =
      on_cpu(save(identity_model(DType::F32, {1, 2})), {"-i", save(kA, "a")});
  EXPECT_EQ(weft(arguments).err, "");
  EXPECT_THAT(terminal_output_of(arguments),
              AllOf(HasSubstr("reading the model..."), ::testing::EndsWith("\r\x1b[K")));
}
#endif

TEST_F(RunTest, AutoSaysWhenItFindsNoGpu) {
  const Outcome outcome =
      weft({"run", save(identity_model(DType::F32, {1, 2})), "-i", save(kA, "a")});
  EXPECT_EQ(outcome.err.find("no GPU found") == std::string::npos,
            Device::open("auto").info().is_hardware());
}

}  // namespace
}  // namespace weft::testing
