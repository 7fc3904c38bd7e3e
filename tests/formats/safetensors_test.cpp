#include <gmock/gmock.h>
#include <weft/io.h>

#include <filesystem>

#include "base/text.h"
#include "formats/bytes.h"
#include "support/arrays.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string safetensors_file(const std::string& header, const std::string& data = "abcd") {
  std::string length;
  formats::append_integer(length, header.size(), 8);
  return length + header + data;
}

std::string header_entry(const std::string& name, const std::string& dtype,
                         const std::string& shape, const std::string& offsets) {
  return fmt::format(R"("{}": {{"dtype": "{}", "shape": {}, "data_offsets": {}}})", name, dtype,
                     shape, offsets);
}

TEST(Safetensors, ArraysAreAlignedAndOutliveTheirFile) {
  const ScratchFolder folder;
  const std::string path = folder.path("weights");
  const NamedArrays saved{{"a", random_array(DType::I8, {3}, 1)},
                          {"b", random_array(DType::BF16, {1, 3}, 2)},
                          {"c", random_array(DType::F64, {}, 3)}};
  save_safetensors(path, saved, {{"epoch", "3"}});
  EXPECT_EQ(detect_format(path), FileFormat::Safetensors);
  EXPECT_EQ(load_metadata(path), (Metadata{{"epoch", "3"}}));

  const NamedArrays loaded = load_arrays(path);
  save_safetensors(path, {});
  EXPECT_TRUE(load_arrays(path).empty());
  EXPECT_EQ(loaded.at("c").bytes().data() + 8, loaded.at("b").bytes().data());
  for (const auto& [name, array] : saved) {
    EXPECT_TRUE(arrays_close(loaded.at(name), array));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(loaded.at(name).bytes().data()) % size_of(array.dtype()),
              0);
  }
}

TEST(Safetensors, ArraysStayAsTheyAreWhenTheirFileIsOverwrittenInPlace) {
  const ScratchFolder folder;
  const Array large = random_array(DType::F32, {2 << 20}, 1);
  save_safetensors(folder.path("weights"), {{"a", large}}, {{"epoch", "3"}});
  EXPECT_EQ(load_metadata(folder.path("weights")).at("epoch"), "3");
  const Array loaded = load_array(folder.path("weights"));
  folder.write("weights", "short");
  EXPECT_TRUE(std::ranges::equal(loaded.bytes(), large.bytes()));
}

TEST(Safetensors, ShardsLoadByTheirIndex) {
  const ScratchFolder folder;
  const Array a = random_array(DType::F16, {3}, 1);
  const Array b = random_array(DType::I64, {2, 2}, 2);
  save_safetensors(folder.path("model/one"), {{"a", a}, {"b", a}});
  save_safetensors(folder.path("model/more/two"), {{"b", b}});
  const std::string text =
      R"({"metadata": {"total_size": 38}, "weight_map": {"a": "one", "b": "more/two"}})";
  for (const std::string lead : {"", "\xef\xbb\xbf", "\n "}) {
    const std::string index = folder.write("model/index", lead + text);
    EXPECT_EQ(detect_format(index), FileFormat::Safetensors);
    EXPECT_EQ(load_metadata(index), (Metadata{{"total_size", "38"}}));
    const NamedArrays arrays = load_arrays(index);
    ASSERT_EQ(arrays.size(), 2);
    EXPECT_TRUE(arrays_close(arrays.at("a"), a));
    EXPECT_TRUE(arrays_close(arrays.at("b"), b));
  }
}

TEST(Safetensors, ABadIndexIsRefused) {
  const ScratchFolder folder;
  save_safetensors(folder.path("outside"), {{"a", Array()}});
  save_safetensors(folder.path("model/other"), {{"b", Array()}});
#ifndef _WIN32  // Wine cannot make symbolic links.
  std::filesystem::create_symlink(folder.path("outside"), folder.path("model/link"));
#endif
  const auto naming = [](const std::string& shard) {
    return fmt::format(R"({{"weight_map": {{"a": "{}"}}}})", shard);
  };
  const std::pair<std::string, std::string> cases[] = {
      {naming("absent"), "shard 'absent': cannot find"},
      {naming("other"), "shard 'other': it has no array 'a'"},
      {naming("index"), "shard 'index': not a .safetensors file"},
      {naming("../outside"), "not a path inside"},
      {naming(folder.path("outside")), "not a path inside"},
#ifndef _WIN32
      {naming("link"), "is a link out of"},
#endif
      {R"({"weight_map": {"a": 1}})", "array 'a': its shard must be"},
      {R"({"vocab_size": 8})", "without a weight_map"},
      {R"({"weight_map": {)", "not valid JSON"},
  };
  for (const auto& [text, cause] : cases) {
    const std::string index = folder.write("model/index", text);
    EXPECT_THAT(error_of([&] { load_arrays(index); }), AllOf(StartsWith(index), HasSubstr(cause)));
  }
}

TEST(Safetensors, AFailedSaveKeepsTheOldFile) {
  const ScratchFolder folder;
  const std::string path = folder.write("weights", "old");
  EXPECT_THAT(error_of([&] { save_safetensors(path, {{"\xff", Array()}}); }), HasSubstr("UTF-8"));
  EXPECT_THAT(error_of([&] { save_safetensors(path, {{"__metadata__", Array()}}); }),
              HasSubstr("cannot be named"));
  EXPECT_EQ(read_file(path), "old");
  EXPECT_THAT(folder.names(), ElementsAre("weights"));
  EXPECT_EQ(error_of([&] { load_metadata(path); }), path + ": not a .safetensors file");
}

TEST(Safetensors, MalformedFilesAreRefused) {
  const auto one = [](const std::string& dtype, const std::string& shape,
                      const std::string& offsets) {
    return safetensors_file("{" + header_entry("a\\n", dtype, shape, offsets) + "}");
  };
  const auto two = [](const std::string& name, const std::string& offsets) {
    return safetensors_file("{" + header_entry("a", "U8", "[2]", "[0, 2]") + "," +
                            header_entry(name, "U8", "[2]", offsets) + "}");
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {one("F32", "[1]", "[0, 4]").substr(0, 20), "truncated"},
      {safetensors_file("{oops}"), "not valid JSON"},
      {safetensors_file("{\"\xff\": 1}"), "not valid JSON"},
      {safetensors_file("{\"a\":" + std::string(100000, '[') + std::string(100000, ']') + "}"),
       "nested too deeply"},
      {safetensors_file(R"({"[[[[[[[[[\"[[[[[[[[[[[[[[[[[[": []})"), "it has no data_offsets"},
      {one("F32", "[" + join(Shape(65, 1), ",", [](int64_t) { return "1"; }) + "]", "[0, 4]"),
       "more than 64 sizes"},
      {one("F32", "[0, 4294967296, 4294967296]", "[0, 0]"), "not a valid shape"},
      {safetensors_file(R"({"__metadata__": {"a": 1}})"), "must map strings to strings"},
      {one("F8_E5M2", "[4]", "[0, 4]"), R"(array 'a\x0a': the type 'F8_E5M2' is not supported)"},
      {one("F32", "[2]", "[0, 4]"), "takes 8 bytes, but 4 were given"},
      {one("F32", "[2]", "[0, 8]"), "ends at byte 8 of only 4"},
      {one("F32", "[1]", "[4, 0]"), "a start and an end"},
      {one("F32", "[1]", "[4]"), "a start and an end"},
      {one("F32", "[1]", "[0, 18446744073709551615]"), "list of sizes"},
      {one("F32", "[-1]", "[0, 4]"), "list of sizes"},
      {one("F32", "[1.0]", "[0, 4]"), "list of sizes"},
      {one("F32", "[4611686018427387905]", "[0, 4]"), "not a valid shape"},
      {one("BOOL", "[4]", "[0, 4]"), "neither 0 nor 1"},
      {one("F16", "[1]", "[0, 2]"), "the last 2 byte(s) belong to no array"},
      {two("b", "[1, 3]"), "starts at byte 1, but those before it end at 2"},
      {two("a", "[2, 4]"), "starts at byte 2, but those before it end at 0"},
  };
  const ScratchFolder folder;
  for (const auto& [contents, message] : cases) {
    const std::string path = folder.write("bad", contents);
    EXPECT_THAT(error_of([&] { load_arrays(path); }), AllOf(StartsWith(path), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace weft::testing
