#include "support/arrays.h"
#include "formats/data_file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/error.h>
#include <weft/io.h>

#include <numeric>

#include "base/os/path.h"
#include "support/errors.h"
#include "support/onnx_builder.h"
#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

Array counting(DType dtype) {
  std::vector<int> values(24);
  std::iota(values.begin(), values.end(), 0);
  return Array({2, 3, 4}, values).astype(dtype);
}

std::string npy_file(const std::string& header, const std::string& data, char version = 1) {
  const std::string high_bytes(version == 1 ? 1 : 3, '\0');
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) + high_bytes + header +
         data;
}

std::string npy_header(const std::string& descr, const std::string& shape) {
  return "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n";
}

class ArrayFiles : public ::testing::Test {
 protected:
  Array load(const std::string& contents) { return load_array(folder.write("file", contents)); }

  std::string error_loading(const std::string& contents) {
    return error_of([&] { load_arrays(folder.write("file", contents)); });
  }

  ScratchFolder folder;
};

TEST_F(ArrayFiles, ReadsWhatNumPyWrites) {
  for (const char* name : {"stored.npz", "deflated.npz", "streamed.npz"}) {
    const NamedArrays arrays = load_arrays(data_file(name));
    EXPECT_EQ(arrays.size(), 5);
    EXPECT_TRUE(arrays_close(arrays.at("fortran"), counting(DType::F32)));
    EXPECT_TRUE(arrays_close(arrays.at("big_endian"), counting(DType::I64)));
    EXPECT_TRUE(arrays_close(arrays.at("both/half"), counting(DType::F16)));
    EXPECT_TRUE(arrays_close(arrays.at("scalar"), Array({}, std::vector{true})));
    EXPECT_TRUE(arrays_close(arrays.at("empty"), Array({0, 3}, std::vector<uint8_t>{})));
  }
}

TEST_F(ArrayFiles, ReadsEveryHeaderVersionAndSpelling) {
  const Array expected({2}, std::vector<uint8_t>{'a', 'b'});
  for (const char version : {1, 2, 3}) {
    EXPECT_TRUE(arrays_close(load(npy_file(npy_header("'|u1'", "(2,)"), "ab", version)), expected));
  }
  EXPECT_TRUE(arrays_close(
      load(npy_file(R"({"shape":(2L,),"fortran_order":True,"descr":"u1"})", "ab")), expected));
}

TEST_F(ArrayFiles, TakesAnyNonzeroByteAsTrue) {
  EXPECT_TRUE(arrays_close(load(npy_file(npy_header("'|b1'", "(2,)"), "\0\7"s)),
                           Array({2}, std::vector{false, true})));
}

TEST_F(ArrayFiles, ReadsTensorProtosByContent) {
  const std::string path = folder.write("misnamed.npy", tensor_proto("x", counting(DType::I32)));
  EXPECT_EQ(detect_format(path), FileFormat::TensorProto);
  const NamedArrays arrays = load_arrays(path);
  std::filesystem::resize_file(native_path(path), 0);
  EXPECT_TRUE(arrays_close(arrays.at("x"), counting(DType::I32)));
}

TEST_F(ArrayFiles, EveryTypeSurvivesARoundTrip) {
  for (const DType dtype :
       {DType::Bool, DType::I8, DType::U8, DType::I16, DType::U16, DType::I32, DType::U32,
        DType::I64, DType::U64, DType::F16, DType::F32, DType::F64}) {
    for (const Shape& shape : {Shape{}, Shape{5}, Shape{2, 0}, Shape{2, 3, 4}}) {
      const Array array = random_array(dtype, shape, 1);
      save_npy(folder.path("a"), array);
      EXPECT_TRUE(arrays_close(load_array(folder.path("a")), array));
      save_npz(folder.path("a"), {{"x", array}});
      EXPECT_TRUE(arrays_close(load_arrays(folder.path("a")).at("x"), array));
    }
  }
}

TEST_F(ArrayFiles, SavesBfloat16AsFloat32) {
  const Array array = random_array(DType::BF16, {7}, 1);
  save_npy(folder.path("a"), array);
  EXPECT_TRUE(arrays_close(load_array(folder.path("a")), array.astype(DType::F32)));
}

TEST_F(ArrayFiles, AnyNameSurvivesInAnArchive) {
  NamedArrays arrays;
  for (const char* name :
       {"", "/layer.0/Add:0", "../up", "a", "a.npy", "née\n", "\xff\xfe", "PK\5\6"}) {
    arrays[name] = Array({}, std::vector{std::ssize(arrays)});
  }
  save_npz(folder.path("a"), arrays);
  const NamedArrays loaded = load_arrays(folder.path("a"));
  ASSERT_EQ(loaded.size(), arrays.size());
  for (const auto& [name, array] : arrays) EXPECT_TRUE(arrays_close(loaded.at(name), array));
}

TEST_F(ArrayFiles, NamesThatAnArchiveCannotKeepApartAreRefused) {
  for (const NamedArrays& arrays :
       {NamedArrays{{"a.npy", Array()}, {"a.npy.npy", Array()}},
        NamedArrays{{std::string(70000, 'a'), Array()}}, NamedArrays{{"a\0b"s, Array()}}}) {
    EXPECT_THAT(error_of([&] { save_npz(folder.path("a"), arrays); }), HasSubstr(".safetensors"));
    save_safetensors(folder.path("a"), arrays);
    for (const auto& entry : arrays)
      EXPECT_TRUE(load_arrays(folder.path("a")).contains(entry.first));
  }
}

TEST_F(ArrayFiles, MembersThatOverlapOrClaimTooMuchAreRefused) {
  save_npz(folder.path("a"), {{"x", random_array(DType::F32, {100}, 1)}});
  const std::string whole = read_file(folder.path("a"));
  const size_t directory = whole.rfind("PK\1\2");
  const size_t end = whole.rfind("PK\5\6");
  std::string twice = whole.substr(0, end) + whole.substr(directory);
  twice[twice.rfind("PK\5\6") + 12] = static_cast<char>(2 * (end - directory));
  EXPECT_THAT(error_loading(twice), HasSubstr("corrupt"));

  std::string bomb = read_file(data_file("deflated.npz"));
  bomb[bomb.find("PK\1\2") + 27] = 0x7f;  // The top byte of its size.
  EXPECT_THAT(error_loading(bomb), HasSubstr("corrupt"));
}

TEST_F(ArrayFiles, APathWithNulReachesNoOtherFile) {
  const std::string path = folder.write("a", "precious");
  EXPECT_THAT(error_of([&] { save_npy(path + "\0b"s, Array()); }), HasSubstr("cannot write"));
  EXPECT_THAT(error_of([&] { load_array(path + "\0b"s); }), HasSubstr("NUL"));
  EXPECT_EQ(read_file(path), "precious");
}

TEST_F(ArrayFiles, ArchivesHoldNoneOrMoreThan65535Arrays) {
  for (const size_t count : {0, 65600}) {
    NamedArrays arrays;
    for (size_t i = 0; i < count; ++i) arrays[std::to_string(i)] = Array();
    save_npz(folder.path("a"), arrays);
    EXPECT_EQ(load_arrays(folder.path("a")).size(), count);
  }
}

TEST_F(ArrayFiles, AFailedSaveLeavesTheOldFileAndNothingElse) {
  const std::string path = folder.write("out.npz", "precious");
  EXPECT_THAT(error_of([&] { save_npz(path, {{"a", Array()}, {"b\0"s, Array()}}); }),
              AllOf(StartsWith(path), HasSubstr("NUL")));
  EXPECT_EQ(read_file(path), "precious");
  EXPECT_THAT(folder.names(), ElementsAre("out.npz"));
}

#ifndef _WIN32  // Wine cannot make symbolic links.
TEST_F(ArrayFiles, SavingKeepsLinksAndPermissions) {
  const std::string target = folder.write("target", "old");
  ASSERT_EQ(chmod(target.c_str(), 0662), 0);
  ASSERT_EQ(symlink("target", folder.path("link").c_str()), 0);
  save_npy(folder.path("link"), counting(DType::F32));
  EXPECT_TRUE(arrays_close(load_array(target), counting(DType::F32)));
  struct stat status{};
  ASSERT_EQ(stat(target.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0662);
}
#endif

TEST_F(ArrayFiles, SavingToAMissingFolderNamesTheCause) {
  const std::string path = folder.path("missing") + "/a.npy";
  EXPECT_EQ(error_of([&] { save_npy(path, Array()); }),
            path + ": cannot write: No such file or directory");
}

TEST_F(ArrayFiles, BadFilesGetTheirNameAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "the file is empty"},
      {"1,2,3\n", "not a .npy, .npz, .pb, .safetensors, PNG or JPEG file"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"\n<!DOCTYPE html>", "HTML page"},
      {npy_file(npy_header("'<f4'", "(0, 4294967296, 4294967296)"), ""), "is too large"},
      {read_file(data_file("rgba.png")), "this is a picture"},
      {npy_file(npy_header("'<f4'", "(2,)"), "abcd"), "takes 8 bytes, but the file holds 4"},
      {npy_file(npy_header("'<c8'", "()"), ""), "type '<c8' is not supported"},
      {npy_file(npy_header("'|O'", "()"), ""), "type '|O' is not supported"},
      {npy_file(npy_header("[('a', '<f4')]", "()"), ""), "structured arrays"},
      {npy_file(npy_header("'<f4'", "(-1,)"), ""), "header is malformed"},
      {npy_file(npy_header("'<f4'", "(4294967296, 4294967296)"), ""), "is too large"},
      {npy_file("{'descr': '<f4'}", ""), "header is malformed"},
      {npy_file("{}", "", 4), "version 4.0"},
  };
  for (const auto& [contents, cause] : cases) {
    EXPECT_THAT(error_loading(contents), AllOf(StartsWith(folder.path("file")), HasSubstr(cause)));
  }
  EXPECT_THAT(error_of([] { load_array(data_file("stored.npz")); }), HasSubstr("it holds 5"));
}

TEST_F(ArrayFiles, EveryTruncationIsRefused) {
  for (const std::string& whole :
       {read_file(data_file("deflated.npz")), npy_file(npy_header("'|u1'", "(2,)"), "ab")}) {
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_THAT(error_loading(whole.substr(0, size)), StartsWith(folder.path("file"))) << size;
    }
  }
}

TEST_F(ArrayFiles, NoDamagedByteChangesAnArraySilently) {
  for (const char* name : {"stored.npz", "deflated.npz"}) {
    const std::string whole = read_file(data_file(name));
    const NamedArrays expected = load_arrays(data_file(name));
    for (size_t i = 0; i < whole.size(); ++i) {
      std::string damaged = whole;
      damaged[i] = static_cast<char>(~damaged[i]);
      try {
        const NamedArrays loaded = load_arrays(folder.write("file", damaged));
        ASSERT_EQ(loaded.size(), expected.size()) << i;
        for (const auto& [key, array] : expected) EXPECT_TRUE(arrays_close(loaded.at(key), array));
      } catch (const Error& error) {
        EXPECT_NE(error.kind(), ErrorKind::Internal) << i;
      }
    }
  }
}

}  // namespace
}  // namespace weft::testing
