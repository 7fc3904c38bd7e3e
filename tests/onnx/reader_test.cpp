#include <gmock/gmock.h>

#include <filesystem>

#include "base/mapped_file.h"
#include "running.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

using onnx::Model;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using namespace std::string_literals;

OnnxBuilder adder() {
  return OnnxBuilder()
      .input("x", DType::F32, {"batch", 3, ""})
      .input("w", DType::F32, {3, 1})
      .initializer("w", counting({3, 1}))
      .node("Add", {"x", "w"}, {"y"})
      .output("y", DType::F32, {"batch", 3, ""});
}

std::string error_opening(const std::string& path) {
  return error_of([&] { Model::open(path); });
}

TEST(Reader, DescribesInputsWithoutInitializers) {
  const Model model = load(adder());
  ASSERT_EQ(model.inputs().size(), 1);
  EXPECT_EQ(model.inputs()[0].name, "x");
  EXPECT_EQ(model.inputs()[0].describe(), "float32[batch, 3, ?]");
  EXPECT_EQ(model.outputs().at(0).dtype, DType::F32);
  EXPECT_EQ(model.opset(), 18);
  EXPECT_EQ(model.stored_bytes(), 12);
}

TEST(Reader, BorrowsWeightsFromTheFile) {
  const auto bytes = std::make_shared<const std::vector<std::byte>>(adder().bytes());
  Model model = Model::from_bytes(*bytes, bytes);
  model.import({{{1, 3, 1}}});
  const std::byte* weight = model.weight(0).bytes().data();
  EXPECT_TRUE(weight > bytes->data() && weight < bytes->data() + bytes->size());
}

TEST(Reader, SaysWhatAFileIsInstead) {
  const ScratchFolder folder;
  const auto error_for = [&](std::string_view contents) {
    return error_opening(folder.write("m.onnx", contents));
  };
  EXPECT_EQ(error_for(""),
            folder.path("m.onnx") + ": the file is empty; download or save it again");
  EXPECT_THAT(error_for("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
              HasSubstr("is a Git LFS pointer"));
  EXPECT_THAT(error_for("\n<!DOCTYPE html><html>"), HasSubstr("is an HTML page"));
  EXPECT_THAT(error_for("{\"a\": 1}"), HasSubstr("not an ONNX model"));
  EXPECT_THAT(error_opening(folder.path("absent.onnx")), HasSubstr("No such file"));
  EXPECT_THAT(error_opening(folder.path(".")), HasSubstr("it is a folder"));
}

TEST(Reader, RefusesEveryTruncation) {
  const std::vector<std::byte> whole = adder().bytes();
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(error_of([&] {
                  Model::from_bytes(std::span(whole).first(size), nullptr).import({{{1, 3, 1}}});
                }),
                StartsWith("model: "))
        << size;
  }
}

TEST(Reader, SortsNodes) {
  const auto builder = OnnxBuilder()
                           .input("x", DType::F32, {2})
                           .node("Add", {"a", "b"}, {"y"})
                           .node("Neg", {"a"}, {"b"})
                           .node("Exp", {"x"}, {"a"})
                           .output("y");
  EXPECT_THAT(run(builder, {counting({2})}).to_vector<float>(), ElementsAre(0, 0));
}

TEST(Reader, RefusesMalformedGraphs) {
  const auto error_for = [](const OnnxBuilder& builder) {
    return error_of([&] { load(builder); });
  };
  EXPECT_EQ(error_for(OnnxBuilder().node("Neg", {"b"}, {"a"}).node("Neg", {"a"}, {"b"})),
            "m.onnx: the graph has a cycle through node 'a_node'");
  EXPECT_EQ(error_for(OnnxBuilder().node("Neg", {"x"}, {"y"})),
            "m.onnx: 'x' is used, but no input, initializer or node defines it");
  EXPECT_EQ(error_for(adder().node("Neg", {"x"}, {"y"})),
            "m.onnx: node 'y_node' defines 'y' a second time");
  EXPECT_THAT(error_for(OnnxBuilder().output("two\nlines")), HasSubstr("'two?lines'"));
}

TEST(Reader, ListsAllThatIsUnsupported) {
  const auto branch = OnnxBuilder().node("StringSplit", {"x"}, {"z"}).output("z").graph();
  Model model = load(OnnxBuilder(99)
                         .input("x", 8, {1})
                         .node("TfIdfVectorizer", {"x"}, {"a"})
                         .node("com.example.Relu", {"x"}, {"b"})
                         .node("Cast", {"x"}, {"c"}, {{"to", 14}})
                         .node("If", {"x"}, {"d"}, {{"then_branch", branch}}));
  EXPECT_THAT(model.unsupported(), ElementsAre("StringSplit", "TfIdfVectorizer", "com.example.Relu",
                                               "opset 99", "type complex64", "type string"));
  EXPECT_THAT(
      error_of([&] { model.import({{{1}}}); }),
      AllOf(StartsWith("m.onnx: "), HasSubstr("StringSplit, TfIdfVectorizer, com.example.Relu")));
}

TEST(TensorFile, ReadsRawAndTypedData) {
  const ScratchFolder folder;
  const auto read = [&](const std::string& bytes) {
    return onnx::read_tensor_file(folder.write("t.pb", bytes));
  };
  const auto [name, raw] = read(tensor_proto("t", counting({1, 2})));
  EXPECT_EQ(name, "t");
  EXPECT_THAT(raw.shape(), ElementsAre(1, 2));
  EXPECT_THAT(raw.to_vector<float>(), ElementsAre(0, 1));

  // Shape [2], a type, and then float_data one by one, or int32_data packed.
  EXPECT_THAT(read("\x08\x02\x10\x01\x25\0\0\x80\x3f\x25\0\0\0\x40"s).array.to_vector<float>(),
              ElementsAre(1, 2));
  const Array halves = read("\x08\x02\x10\x0a\x2a\x05\x80\x78\x80\x80\x03"s).array;
  EXPECT_EQ(halves.dtype(), DType::F16);
  EXPECT_THAT(halves.to_vector<float>(), ElementsAre(1, -2));
  EXPECT_THAT(error_of([&] { read("\x08\x03\x10\x06\x2a\x02\x01\x02"s); }),
              HasSubstr("takes 12 bytes, but 8 were given"));
}

class ExternalData : public ::testing::Test {
 protected:
  ExternalData() { folder_.write("model/data/w.bin", "..\x01\x05\x02"); }

  std::string save(const std::string& location, int64_t offset = 2, int64_t length = 3) {
    std::string path = folder_.path("model/m.onnx");
    OnnxBuilder()
        .external_initializer("w", DType::U8, {3}, location, offset, length)
        .output("w")
        .save(path);
    return path;
  }

  ScratchFolder folder_;
};

TEST_F(ExternalData, IsFoundBesideTheModel) {
  Model model = Model::open(save("data/w.bin"));
  EXPECT_THAT(run(model, {}).to_vector<int>(), ElementsAre(1, 5, 2));
}

TEST_F(ExternalData, MayBeLinkedAsInAModelCache) {
  std::filesystem::create_symlink(save("w.bin"), folder_.path("snapshot/m.onnx"));
  std::filesystem::create_symlink("../model/data/w.bin", folder_.path("snapshot/w.bin"));
  Model model = Model::open(folder_.path("snapshot/m.onnx"));
  EXPECT_THAT(run(model, {}).to_vector<int>(), ElementsAre(1, 5, 2));
}

TEST_F(ExternalData, CanBeListedAndThenGivenFromMemory) {
  const auto model_file = MappedFile::open(save("data/w.bin"));
  EXPECT_THAT(onnx::external_locations(model_file->bytes(), "m"), ElementsAre("data/w.bin"));
  const auto data = MappedFile::open(folder_.path("model/data/w.bin"));
  const auto give = [&](std::string_view) { return onnx::FileBytes{data->bytes(), data}; };
  Model model = Model::from_bytes(model_file->bytes(), model_file, "m", give);
  EXPECT_THAT(run(model, {}).to_vector<int>(), ElementsAre(1, 5, 2));
}

TEST_F(ExternalData, StaysInTheFolder) {
  const std::string outside = folder_.write("outside.bin", "12345");
  for (const std::string& location : {outside, "../outside.bin"s, "data/../../outside.bin"s}) {
    EXPECT_THAT(error_opening(save(location)), HasSubstr("not a path inside the model's folder"));
  }
}

TEST_F(ExternalData, MustBeAllThere) {
  EXPECT_THAT(error_opening(save("absent.bin")),
              AllOf(HasSubstr("tensor 'w'"), HasSubstr("absent.bin")));
  EXPECT_THAT(error_opening(save("data/w.bin", 3)),
              HasSubstr("needs 3 bytes at offset 3 of 'data/w.bin', which has only 5"));
  EXPECT_THAT(error_opening(save("data/w.bin", 0, 4)), HasSubstr("takes 3 bytes, but 4"));
  EXPECT_THAT(error_opening(save("data/w.bin", -1)), HasSubstr("'-1', is not a byte count"));
  folder_.write("model/pointer.bin", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(error_opening(save("pointer.bin")), HasSubstr("pointer.bin is a Git LFS pointer"));
  EXPECT_THAT(
      error_of([] { load(OnnxBuilder().external_initializer("w", DType::U8, {1}, "w", 0, 1)); }),
      HasSubstr("a model read from memory has no folder"));
}

}  // namespace
}  // namespace weft::testing
