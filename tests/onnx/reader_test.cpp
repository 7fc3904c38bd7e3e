#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/os/file_image.h"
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
  const auto model = load(adder());
  ASSERT_EQ(model->info().inputs.size(), 1);
  EXPECT_EQ(model->info().inputs[0].name, "x");
  EXPECT_EQ(model->info().inputs[0].type(), "float32[batch, 3, ?]");
  EXPECT_EQ(model->info().outputs.at(0).dtype, DType::F32);
  EXPECT_EQ(model->info().opset, 18);
  EXPECT_EQ(model->info().weight_bytes, 12);
}

TEST(Reader, BorrowsWeightsFromTheFile) {
  const auto bytes = std::make_shared<const std::vector<std::byte>>(adder().bytes());
  const auto model = std::make_unique<Model>(onnx::ModelFile{{*bytes, bytes}}, "model");
  import(*model, {{{1, 3, 1}}});
  const std::byte* weight = model->weights()[0].bytes().data();
  EXPECT_TRUE(weight > bytes->data() && weight < bytes->data() + bytes->size());
}

TEST(Reader, SaysWhatAFileIsInstead) {
  const ScratchFolder folder;
  const auto error_for = [&](std::string_view contents) {
    return error_opening(folder.write("m.onnx", contents));
  };
  const std::pair<std::string, std::string> cases[] = {
      {"", "is empty; download or save it again"},
      {"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer; fetch the real file"},
      {"\n<!DOCTYPE html><html>", "is an HTML page; download the raw file"},
      {"PK\3\4\0\0"s, "but a zip archive or a PyTorch checkpoint; unpack it, or export it"},
      {"\x80\2\x8a\n", "but a Python pickle; export the model to ONNX"},
      {"\x1f\x8b\x08", "but a gzip archive; unpack it"},
      {"GGUF\3", "but a GGUF file; export"},
      {"\x89HDF\r\n", "but an HDF5 file; export"},
      {"\x1c\0\0\0TFL3"s, "but a TensorFlow Lite model; export"},
      {"\x14\0\0\0ORTM"s, "but in ONNX Runtime's own format; use the .onnx file"},
      {"\x08\1\0\0\0\0\0\0{\"w\":"s, "but a safetensors file, which has weights but no graph"},
      {"{\"error\": 404}", "but JSON;"},
      {"Not Found", "is damaged, or is not an ONNX model; download or export it again"},
  };
  for (const auto& [contents, cause] : cases) {
    EXPECT_THAT(error_for(contents),
                AllOf(StartsWith(folder.path("m.onnx") + ": the file "), HasSubstr(cause)));
  }
  EXPECT_THAT(error_opening(folder.path("absent.onnx")), HasSubstr("No such file"));
  EXPECT_THAT(error_opening(folder.path(".")), HasSubstr("it is a folder"));
}

TEST(Reader, RefusesEveryTruncation) {
  const std::vector<std::byte> whole = adder().bytes();
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_EQ(error_of([&] { Model({{std::span(whole).first(size)}}, "model"); }),
              "model: the file is truncated, or is not an ONNX model; download or export it again")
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

TEST(Reader, SortsSubgraphsAndWhatTheyCapture) {
  const auto branch = OnnxBuilder().node("Neg", {"b"}, {"c"}).node("Add", {"a", "a"}, {"b"});
  const auto builder =
      OnnxBuilder()
          .input("x", DType::F32, {2})
          .initializer("yes", Array({}, std::vector{true}))
          .node("If", {"yes"}, {"y"}, {{"then_branch", OnnxBuilder(branch).output("c").graph()}})
          .node("Abs", {"x"}, {"a"})
          .output("y");
  EXPECT_THAT(run(builder, {counting({2})}).to_vector<float>(), ElementsAre(0, -2));
}

TEST(Reader, RefusesMalformedGraphs) {
  const auto reads_y = OnnxBuilder().output("y").graph();
  const auto body = OnnxBuilder().node("Neg", {"a"}, {"b"});
  const std::pair<OnnxBuilder, std::string> cases[] = {
      {OnnxBuilder().node("Neg", {"b"}, {"a"}).node("Neg", {"a"}, {"b"}),
       "the graph has a cycle through node 'a_node'"},
      {OnnxBuilder().node("If", {}, {"y"}, {{"then_branch", reads_y}}), "a cycle through node"},
      {OnnxBuilder().node("Neg", {"x"}, {"y"}),
       "'x' is used, but no input, initializer or node defines it"},
      {OnnxBuilder().output("two\nlines"), "'two\\x0alines' is used"},
      {adder().node("Neg", {"x"}, {"y"}), "node 'y_node' defines 'y' a second time"},
      {adder().input("x", DType::F32, {}), "a name of its own, but one is called 'x'"},
      {adder().integers("", {1}), "a name of its own, but one is called ''"},
      {adder().function("a.F", {"a"}, {"b"}, body).function("a.F", {"a"}, {"b"}, body),
       "function 'a.F' is defined twice"},
  };
  for (const auto& [builder, cause] : cases) {
    EXPECT_THAT(import_error(builder), AllOf(StartsWith("m.onnx: "), HasSubstr(cause),
                                             HasSubstr("; export the model again")));
  }
}

TEST(Reader, KnowsASparseInitializerWithoutExpandingIt) {
  const auto field = [](char key, const std::string& bytes) {
    return std::string{key, static_cast<char>(bytes.size())} + bytes;
  };
  const std::string dims = "\x18\x80\x80\x80\x80\x80\x20";  // [2^40]
  const std::string sparse = field('\x7a', field('\x0a', tensor_proto("w", counting({1}))) + dims);
  const OnnxBuilder::Graph branch{OnnxBuilder().output("w").graph().bytes + sparse};
  EXPECT_THAT(
      load(OnnxBuilder().node("If", {}, {"y"}, {{"then_branch", branch}}))->info().unsupported,
      ElementsAre("type sparse tensor"));
}

TEST(Reader, ListsAllThatIsUnsupported) {
  const auto branch = OnnxBuilder().node("StringSplit", {"x"}, {"z"}).output("z").graph();
  const auto model = load(OnnxBuilder(99)
                              .input("x", 8, {1})
                              .node("TfIdfVectorizer", {"x"}, {"a"})
                              .node("com.example.Relu", {"x"}, {"b"})
                              .node("Cast", {"x"}, {"c"}, {{"to", 14}})
                              .node("If", {"x"}, {"d"}, {{"then_branch", branch}}));
  EXPECT_THAT(model->info().unsupported,
              ElementsAre("StringSplit", "TfIdfVectorizer", "com.example.Relu", "type complex64",
                          "type string"));
  EXPECT_THAT(
      error_of([&] { import(*model, {{{1}}}); }),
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
              HasSubstr("int32[3] takes 12 bytes, but its data has 8; export the model again"));
  // A shape of [2^40], with no data.
  EXPECT_THAT(error_of([&] { read("\x08\x80\x80\x80\x80\x80\x20\x10\x02"s); }),
              HasSubstr("takes 1099511627776 bytes, but its data has 0"));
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
  const auto model = Model::open(save("data/w.bin"));
  EXPECT_THAT(run(*model, {}).to_vector<int>(), ElementsAre(1, 5, 2));
}

#ifndef _WIN32  // Wine cannot make symbolic links.
TEST_F(ExternalData, MayBeLinkedAsInHuggingFacesCache) {
  const auto link = [&](const std::string& from, const std::string& to) {
    std::filesystem::create_symlink(to, folder_.path(from));
  };
  const std::string model = read_file(save("w.bin"));
  const std::string data = read_file(folder_.path("model/data/w.bin"));
  // A repository's blob is a file, or a link into the store that all repositories share.
  folder_.write("hub/repo/blobs/m0", model);
  folder_.write("hub/repo/blobs/w0", data);
  folder_.write("hub/blobs/aa/m", model);
  folder_.write("hub/blobs/bb/w", data);
  link("hub/repo/blobs/m1", "../../blobs/aa/m");
  link("hub/repo/blobs/w1", "../../blobs/bb/w");
  for (const std::string blobs : {"00", "01", "10", "11"}) {
    const std::string snapshot = "hub/repo/snapshots/" + blobs + "/onnx/";
    link(snapshot + "m.onnx", "../../../blobs/m"s + blobs[0]);
    link(snapshot + "w.bin", "../../../blobs/w"s + blobs[1]);
    const auto linked = Model::open(folder_.path(snapshot + "m.onnx"));
    EXPECT_THAT(run(*linked, {}).to_vector<int>(), ElementsAre(1, 5, 2));
  }
}

TEST_F(ExternalData, MayBeLinkedToWhereTheModelReallyIs) {
  std::filesystem::create_symlink(save("w.bin"), folder_.path("other/m.onnx"));
  std::filesystem::create_symlink("../model/data/w.bin", folder_.path("other/w.bin"));
  std::filesystem::create_symlink("data/w.bin", folder_.path("model/w.bin"));
  std::filesystem::create_symlink("model", folder_.path("alias"));
  for (const char* path : {"other/m.onnx", "model/m.onnx", "alias/m.onnx"}) {
    EXPECT_EQ(error_opening(folder_.path(path)), "(no error)");
  }
}

TEST_F(ExternalData, MayNotBeLinkedElsewhere) {
  folder_.write("model2/w.bin", "12345");
  folder_.write("model2/blobs/w.bin", "12345");
  std::filesystem::create_symlink("../model2/w.bin", folder_.path("model/w.bin"));
  std::filesystem::create_symlink("../model2", folder_.path("model/away"));
  for (const char* location : {"w.bin", "away/w.bin", "away/blobs/w.bin"}) {
    EXPECT_THAT(error_opening(save(location)), HasSubstr("is a link out of the model's folder"));
  }
}
#endif

TEST_F(ExternalData, MustBeARegularFile) {
#ifndef _WIN32
  ASSERT_EQ(::mkfifo(folder_.path("model/pipe").c_str(), 0600), 0);
  EXPECT_THAT(error_opening(save("pipe")), HasSubstr("it is a pipe or a device"));
#endif
  EXPECT_THAT(error_opening(save("data")), HasSubstr("it is a folder"));
  EXPECT_THAT(error_opening(save(".")), HasSubstr("it is a folder"));
}

TEST_F(ExternalData, CanBeGivenFromMemory) {
  const auto model_file = std::make_shared<FileImage>(save("data/w.bin"));
  const auto data = std::make_shared<FileImage>(folder_.path("model/data/w.bin"));
  const auto give = [&](const onnx::ExternalTensor& tensor) {
    EXPECT_EQ(tensor.location, "data/w.bin");
    return Array::borrow(tensor.dtype, tensor.shape,
                         data->bytes().subspan(tensor.offset, tensor.length), data);
  };
  const auto model =
      std::make_unique<Model>(onnx::ModelFile{{model_file->bytes(), model_file}, give}, "m");
  EXPECT_THAT(run(*model, {}).to_vector<int>(), ElementsAre(1, 5, 2));
}

TEST_F(ExternalData, StaysInTheFolder) {
  const std::string outside = folder_.write("outside.bin", "12345");
  for (const std::string& location : {outside, "../outside.bin"s, "data/../../outside.bin"s,
                                      "..\\outside.bin"s, "data/w.bin\0.txt"s, ""s}) {
    EXPECT_THAT(error_opening(save(location)), HasSubstr("not a path inside the model's folder"));
  }
}

TEST_F(ExternalData, MustBeAllThere) {
  EXPECT_THAT(
      error_opening(save("absent.bin")),
      AllOf(HasSubstr("tensor 'w'"), HasSubstr("absent.bin; put that file beside the model")));
  EXPECT_THAT(error_opening(save("data/w.bin", 3)),
              HasSubstr("needs 3 bytes at offset 3 of 'data/w.bin', which has only 5"));
  EXPECT_THAT(error_opening(save("data/w.bin", 0, 4)),
              HasSubstr("takes 3 bytes, but its data has 4"));
  EXPECT_THAT(error_opening(save("data/w.bin", -1)), HasSubstr("'-1', is not a byte count"));
  EXPECT_THAT(error_opening(save("data/w.bin", INT64_MAX)), HasSubstr("which has only 5"));
  folder_.write("model/pointer.bin", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(error_opening(save("pointer.bin")), HasSubstr("pointer.bin is a Git LFS pointer"));
  EXPECT_THAT(
      error_of([] { load(OnnxBuilder().external_initializer("w", DType::U8, {1}, "w", 0, 1)); }),
      HasSubstr("a model read from memory has no folder"));
}

}  // namespace
}  // namespace weft::testing
