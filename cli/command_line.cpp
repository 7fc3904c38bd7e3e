#include "command_line.h"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "commands.h"
#include "terminal.h"

namespace weft::cli {
namespace {

constexpr int kUsageError = 2;

using Command = int (*)(const Flags&);

CLI::Validator at_least(double least) {
  const auto complain = [least](const std::string& text) -> std::string {
    char* end = nullptr;
    if (std::strtod(text.c_str(), &end) >= least && *end == '\0') return "";
    return fmt::format("'{}' is not a number of at least {}", text, least);
  };
  return {complain, ""};
}

CLI::Validator one_of(const std::vector<std::string>& choices) {
  return CLI::IsMember(choices).description("");
}

int needs_python(const Flags& /*flags*/) {
  report_error(R"(this command comes with the Python package: pip install ".[llm]")");
  return kUsageError;
}

/// Declares the commands and their flags.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "weft " WEFT_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n"
        "  weft run model.onnx --input photo.jpg --labels labels.txt\n"
        "  weft run model.onnx --input ids=ids.npy --input mask=mask.npy --output out.npz\n"
        "  weft bench model.onnx --shape ids=1x128\n"
        "`weft COMMAND --help` lists a command's options.");
    declare_run();
    declare_compile();
    declare_bench();
    declare_profile();
    declare_tune();
    declare_explain();
    declare_check();
    declare_verify();
    add("devices", "List the adapters, with their limits and features", devices_command)
        .add_flag("--test", flags_.test, "Also check each adapter's results, for a report");
    add_model(add("info", "Show a model's inputs, outputs and unsupported ops", info_command));
    // The Python package has these two, and takes them before they get here.
    add("chat", "Talk with a language model", needs_python).prefix_command()->set_help_flag();
    add("serve", "Serve a language model with OpenAI's API", needs_python)
        .prefix_command()
        ->set_help_flag();
  }

  int execute(const std::vector<std::string>& arguments) {
    std::vector<const char*> words(arguments.size());
    std::ranges::transform(arguments, words.begin(), [](const auto& word) { return word.c_str(); });
    try {
      app_.parse(static_cast<int>(words.size()), words.data());
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      report_error(fmt::format("{}; see `{} --help`", error.what(), invocation()));
      return kUsageError;
    }
    if (chosen_ != nullptr) return chosen_(flags_);
    std::fputs(app_.help().c_str(), stderr);
    return kUsageError;
  }

 private:
  std::string invocation() const {
    const auto commands = app_.get_subcommands();
    return commands.empty() ? "weft" : "weft " + commands.front()->get_name();
  }

  CLI::App& add(const std::string& name, const std::string& description, Command command) {
    CLI::App& added = *app_.add_subcommand(name, description);
    added.group("Commands")->footer("")->callback([this, command] { chosen_ = command; });
    return added;
  }

  void declare_run() {
    CLI::App& command = add("run", "Run a model once, and show or save its outputs", run_command);
    add_model(command);
    add_inputs(command);
    add_ranges(command);
    command
        .add_option("-o,--output", flags_.output, "Save the outputs as .npz, .npy or .safetensors")
        ->type_name("FILE");
    command.add_option("--labels", flags_.labels, "Show the top classes; one label a line")
        ->type_name("FILE");
    add_device(command);
  }

  void declare_compile() {
    CLI::App& command =
        add("compile", "Compile a model ahead, for ranges of sizes", compile_command);
    command.footer("Vulkan keeps the compiled shaders on disk, for later processes.");
    add_model(command);
    add_ranges(command);
    add_device(command);
  }

  void declare_bench() {
    CLI::App& command = add("bench", "Time a model, from host input to host output", bench_command);
    add_measurement(command);
    add_device(command);
  }

  void declare_profile() {
    CLI::App& command = add("profile", "Show GPU time by kernel, and memory use", profile_command);
    add_measurement(command);
    command.add_option("--trace", flags_.trace, "Save a timeline for Perfetto")->type_name("FILE");
    add_device(command);
  }

  void declare_tune() {
    CLI::App& command = add("tune", "Find and store a model's fastest kernels", tune_command);
    command.footer("Inputs that are not given are random. Ctrl-C keeps what has been found.");
    add_model(command);
    add_inputs(command);
    add_shapes(command);
    command.add_option("--budget", flags_.budget, "How long to search")
        ->type_name("SECONDS")
        ->capture_default_str()
        ->check(at_least(0));
    command.add_flag("--forget", flags_.forget,
                     "First delete the device's winners; needs no MODEL");
    add_json(command);
    add_device(command);
    command.get_option("MODEL")->required(false);
    command.parse_complete_callback([this] {
      if (flags_.model.empty() && !flags_.forget) throw CLI::RequiredError("MODEL");
    });
  }

  void declare_explain() {
    CLI::App& command = add("explain", "Show the kernels a model compiles to", explain_command);
    add_model(command);
    add_shapes(command);
    command.add_flag("--passes", flags_.passes, "Also show the program after each pass");
    command.add_flag("--source", flags_.source, "Also show each kernel's shader");
    add_json(command);
    add_device(command);
  }

  void declare_check() {
    CLI::App& command = add("check", "Run tests in the ONNX backend-test layout", check_command);
    command.add_option("DIR", flags_.folders, "A test's folder, or a folder of tests")
        ->type_name("")
        ->required();
    command.add_option("--rtol", flags_.rtol, "Relative tolerance (default: data.json, or 1e-3)")
        ->check(at_least(0));
    command.add_option("--atol", flags_.atol, "Absolute tolerance (default: data.json, or 1e-7)")
        ->check(at_least(0));
    add_device(command);
  }

  void declare_verify() {
    CLI::App& command =
        add("verify", "Find the node that diverges, overflows or makes a NaN", verify_command);
    command.footer("Inputs that are not given are random. The status is 1 if anything is found.");
    add_model(command);
    add_inputs(command);
    add_shapes(command);
    command.add_option("--tolerance-scale", flags_.tolerance_scale, "Multiplies every tolerance")
        ->type_name("FACTOR")
        ->capture_default_str()
        ->check(at_least(0));
    add_json(command);
    add_device(command);
  }

  void add_model(CLI::App& command) {
    command.add_option("MODEL", flags_.model, "An ONNX file")->type_name("")->required();
  }

  void add_json(CLI::App& command) { command.add_flag("--json", flags_.json, "Print JSON"); }

  void add_shapes(CLI::App& command) {
    command.add_option("--shape", flags_.shapes, "The shape of an input with dynamic axes")
        ->type_name("[NAME=]1x128")
        ->allow_extra_args(false);
  }

  void add_ranges(CLI::App& command) {
    command.add_option("--range", flags_.ranges, "Compile ahead for these sizes of a dynamic axis")
        ->type_name("AXIS=MIN..MAX[:STEP]")
        ->allow_extra_args(false);
  }

  void add_inputs(CLI::App& command) {
    command
        .add_option("-i,--input", flags_.inputs,
                    "A .npy, .npz, .safetensors, .pb, PNG or JPEG file")
        ->type_name("[NAME=]FILE")
        ->allow_extra_args(false);

    const auto add_setting = [&](const char* name, auto& value, const char* type,
                                 const char* help) {
      return command.add_option(name, value, help)
          ->type_name(type)
          ->allow_extra_args(false)
          ->group("Pictures (a pixel, from 0 to 255, becomes (pixel * scale - mean) / std)");
    };
    PictureFlags& picture = flags_.picture;
    add_setting("--resize", picture.resize, "N",
                "Scale the shorter side to N, then crop the centre")
        ->check(at_least(1));
    add_setting("--size", picture.size, "HxW", "Height and width (default: those of the input)");
    add_setting("--layout", picture.layout, "nchw|nhwc", "Default: that of the input")
        ->check(one_of({"nchw", "nhwc"}));
    add_setting("--scale", picture.scale, "S", "Default: 1/255, or 1 for an integer input");
    add_setting("--mean", picture.mean, "R,G,B", "One value, or one for each channel")
        ->delimiter(',');
    add_setting("--std", picture.stddev, "R,G,B", "One value, or one for each channel")
        ->delimiter(',');
    add_setting("--background", picture.background, "R,G,B",
                "Behind transparent pixels (default: 255, white)")
        ->delimiter(',');
  }

  void add_measurement(CLI::App& command) {
    command.footer("Inputs that are not given are random.");
    add_model(command);
    add_inputs(command);
    add_shapes(command);
    add_ranges(command);
    command.add_option("--iterations", flags_.iterations, "Timed runs")
        ->capture_default_str()
        ->check(at_least(1));
    command.add_option("--warmup", flags_.warmup, "Untimed runs after the first")
        ->capture_default_str()
        ->check(at_least(0));
    add_json(command);
  }

  void add_device(CLI::App& command) {
    DeviceFlags& device = flags_.device;
    command.add_option("--device", device.backend, "`auto`, the default, takes the fastest GPU")
        ->type_name("auto|vulkan|webgpu|gl|cpu")
        ->check(one_of({"auto", "vulkan", "webgpu", "gl", "cpu"}))
        ->group("Device");
    command.add_option("--precision", flags_.precision, "f16 rounds weights and activations")
        ->type_name("f32|f16")
        ->check(one_of({"f32", "f16"}))
        ->group("Device");
    command.add_option("--adapter", device.adapter, "An adapter's index in `weft devices`")
        ->type_name("N")
        ->check(at_least(0))
        ->group("Device");
    command.add_option("--power", device.power, "Prefer the fast (default) or the frugal adapter")
        ->type_name("high|low")
        ->check(one_of({"high", "low"}))
        ->group("Device");
    command.add_flag("--default-limits", device.default_limits, "Keep to the API's default limits")
        ->group("Device");
    command.add_flag("--untuned", device.untuned, "Ignore what `weft tune` has stored")
        ->group("Device");
  }

  CLI::App app_{"Weft runs ONNX models on any GPU, without CUDA.", "weft"};
  Flags flags_;
  Command chosen_ = nullptr;
};

}  // namespace

int run_command_line(const std::vector<std::string>& arguments) {
  try {
    const int status = CommandLine().execute(arguments);
    flush_output();
    return status;
  } catch (const std::exception& error) {
    report_error(cause_of(error));
    return EXIT_FAILURE;
  }
}

}  // namespace weft::cli
