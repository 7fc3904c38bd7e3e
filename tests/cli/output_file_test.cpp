#ifndef _WIN32
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#endif
#include <weft/io.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/os/path.h"
#include "base/os/platform.h"
#include "cli/command.h"
#include "support/arrays.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class OutputFileTest : public CommandTest {
 protected:
  Arguments run_into(const std::string& output) const {
    return {"run", model, "--device", "cpu", "-i", input, "-o", output};
  }

  void expect_old_file() const {
    EXPECT_EQ(read_file(old), "precious");
    EXPECT_THAT(folder.names(), ElementsAre("model.onnx", "old", "x.npy"));
  }

  const Array x = random_array(DType::F32, {1000}, 1);
  const std::string model = save(identity_model(DType::F32, {"n"}));
  const std::string input = save(x, "x.npy");
  const std::string old = folder.write("old", "precious");
};

TEST_F(OutputFileTest, SurvivesAFileThatIsNoModelOrNoInput) {
  const std::string bytes = read_file(model);
  const std::string array = read_file(input);
  const std::string picture = read_file(WEFT_SOURCE_DIR "/tests/formats/data/turned.jpg");
  const ScratchFolder bad;
#ifndef _WIN32
  ASSERT_EQ(mkfifo(bad.path("pipe").c_str(), 0600), 0);
#endif
  const std::pair<std::string, std::string> strangers[] = {
      {bad.write("empty", ""), "is empty; download"},
      {bad.write("pointer", "version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
      {bad.write("page", "\n<!DOCTYPE html>\n<p>Sign in"), "HTML page; download"},
      {bad.path("absent"), "No such file"},
      {bad.path("a/"), ""},
      {bad.path("pipe"), ""},
  };
  const auto expect_refusal = [&](const std::string& role, const std::string& path,
                                  const std::string& cause) {
    Arguments arguments = {"run", role == "model" ? path : model, "--device", "cpu", "-o", old};
    if (role != "model") arguments.insert(arguments.end(), {role, path});
    const Outcome outcome = weft(arguments);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, AllOf(StartsWith("weft: error: "), HasSubstr(path), HasSubstr(cause)));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    expect_old_file();
  };
  for (const char* role : {"model", "--input", "--labels"}) {
    for (const auto& [path, cause] : strangers) expect_refusal(role, path, cause);
  }
  expect_refusal("model", bad.write("cut", bytes.substr(0, bytes.size() / 2)), "truncated");
  expect_refusal("--input", bad.write("cut", array.substr(0, 200)), "save it again");
  expect_refusal("--input", bad.write("cut", array.substr(0, 20)), "save it again");
  expect_refusal("--labels", bad.write("picture", picture), "save it as UTF-8");
}

TEST_F(OutputFileTest, SurvivesARunThatFailsLate) {
  OnnxBuilder()
      .input("x", DType::I64, {1})
      .initializer("table", x)
      .node("Gather", {"table", "x"}, {"y"})
      .output("y")
      .save(model);
  save_npy(input, Array({1}, std::vector<int64_t>{5000}));
  EXPECT_THAT(failure_of(run_into(old)), HasSubstr("y_node"));
  EXPECT_THAT(failure_of({"profile", model, "-i", input, "--trace", old}), HasSubstr("y_node"));
  expect_old_file();
}

#ifndef _WIN32  // It has no limit on the size of files.
/// In its scope, children cannot write files beyond a size, as on a disk that is nearly full.
class FullDisk {
 public:
  explicit FullDisk(rlim_t room) : old_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{room, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, old_handler_);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;

 private:
  void (*old_handler_)(int);
  rlimit old_{};
};

TEST_F(OutputFileTest, SurvivesAFullDisk) {
  std::string cause;
  {
    const FullDisk disk(2000);
    cause = failure_of(run_into(old));
  }
  EXPECT_THAT(cause, StartsWith(old + ": cannot write: "));
  expect_old_file();
}
#endif

TEST_F(OutputFileTest, IsCheckedBeforeTheRun) {
  const std::string nowhere = folder.path("absent") + "/y.npz";
  EXPECT_THAT(failure_of({"run", "no model", "-o", nowhere}), StartsWith(nowhere));
  EXPECT_THAT(failure_of({"profile", "no model", "--trace", nowhere}), StartsWith(nowhere));
  EXPECT_THAT(failure_of(run_into(folder.path(""))), HasSubstr("Is a directory"));
}

TEST_F(OutputFileTest, IsNeverAFileThatTheCommandReads) {
  OnnxBuilder()
      .input("x", DType::F32, {1000})
      .external_initializer("w", DType::F32, {2}, "old", 0, 8)
      .node("Concat", {"x", "w"}, {"y"}, {{"axis", 0}})
      .output("y")
      .save(model);
  const std::string shard = folder.path("shard.safetensors");
  save_safetensors(shard, {{"x", x}});
  const std::string index =
      folder.write("index.json", R"({"weight_map": {"x": "shard.safetensors"}})");
  const std::string labels = folder.write("labels", "cat\n");
  const auto expect_refusal = [&](const std::string& kept, const Arguments& arguments) {
    const std::string before = read_file(kept);
    EXPECT_THAT(failure_of(arguments), HasSubstr("which this command reads")) << kept;
    EXPECT_EQ(read_file(kept), before);
  };
  for (const std::string& kept : {model, old, index, shard, labels}) {
    std::vector names{kept, kept + "-hard.npz"};
    std::filesystem::create_hard_link(native_path(kept), native_path(names.back()));
    if (kSystem != System::Windows) {
      std::filesystem::create_symlink(kept, names.emplace_back(kept + "-soft.npz"));
    }
    for (const std::string& name : names) {
      expect_refusal(
          kept, {"run", model, "--device", "cpu", "-i", index, "--labels", labels, "-o", name});
    }
  }
  expect_refusal(input, run_into(input));
  expect_refusal(old, {"profile", model, "--trace", old});
  expect_refusal(index, {"profile", model, "-i", index, "--trace", index});
}

TEST_F(OutputFileTest, HasTheFormatThatItsNameSays) {
  for (const char* name : {"y.json", "y.npz.gz", "y.onnx"}) {
    EXPECT_THAT(failure_of(run_into(folder.path(name))), HasSubstr("end the name in .npz or"));
  }
  EXPECT_THAT(failure_of({"profile", model, "--trace", folder.path("y.npz")}),
              HasSubstr("cannot write a .npz file; end the name in .json"));
  expect_old_file();
  for (const auto& [name, format] :
       {std::pair("Y.NPY", FileFormat::Npy), {"v1.x/y.2", FileFormat::Npz}}) {
    output_of(run_into(folder.path(name)));
    EXPECT_EQ(detect_format(folder.path(name)), format);
  }
}

#ifndef _WIN32  // It has no /dev/stdout, and Wine cannot make symbolic links.
TEST_F(OutputFileTest, MayBeALinkToAFileNotYetThere) {
  const std::string link = folder.path("latest.safetensors");
  std::filesystem::create_symlink("result", link);
  output_of(run_into(link));
  EXPECT_TRUE(std::filesystem::is_symlink(link));
  EXPECT_EQ(detect_format(folder.path("result")), FileFormat::Safetensors);
}

TEST_F(OutputFileTest, HasStandardOutputToItself) {
  const Outcome outcome = weft(run_into("/dev/stdout"));
  EXPECT_THAT(outcome.err, HasSubstr("y: float32[1000]"));
  output_of(run_into(old));
  EXPECT_EQ(outcome.out, read_file(old));

  const std::string trace = output_of({"profile", save(two_input_model()), "--iterations", "1",
                                       "--warmup", "0", "--trace", "/dev/stdout"});
  EXPECT_FALSE(nlohmann::json::parse(trace).at("traceEvents").empty());
}
#endif

TEST_F(OutputFileTest, PathsMayHaveSpacesAccentsAndSeparators) {
  const std::string place = "mes données, lr=0.1/";
  const std::string output = folder.path(place + "é, y=1.npy");
  const std::string moved = save(identity_model(DType::F32, {"n"}), place + "modèle.onnx");
  for (const std::string lead : {"", "x="}) {
    output_of({"run", moved, "--device", "cpu", "--input", lead + save(x, place + "[a,b]"),
               "--output=" + output});
    EXPECT_TRUE(arrays_close(load_array(output), x));
  }
  EXPECT_THAT(failure_of({"run", moved, "--device", "cpu", "-i", folder.path(place + "absent")}),
              HasSubstr("absent: No such file"));
}

}  // namespace
}  // namespace weft::testing
