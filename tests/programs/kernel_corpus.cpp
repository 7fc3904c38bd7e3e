// Writes the schedule and the shaders of each graph in a fixed corpus, for `./dev kernel-diff`.
#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "compiler/compile.h"
#include "compiler/schedule/schedule.h"
#include "corpus.h"

namespace weft {
namespace {

using ir::Values;
using ops::Corpus;
using ops::kLargeTarget;

std::string shaders_of(const plan::Plan& plan) {
  std::string text;
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    text += fmt::format("dispatch {} on {}\n", plan.programs[dispatch.program].name,
                        to_string(Dims(dispatch.workgroups.begin(), dispatch.workgroups.end())));
  }
  for (const plan::Program& program : plan.programs) {
    text += fmt::format("\n// {}\n{}", program.name, program.source);
  }
  return text;
}

std::string listing_of(const Values& outputs, const Target& target) {
  std::string text;
  const auto keep_schedule = [&](const ir::Graph& graph, const schedule::Schedule& schedule) {
    if (text.empty()) text = to_string(schedule, graph) + "\n";
  };
  const compiler::Compilation compilation =
      compiler::compile({outputs}, target, {.verify = true, .on_schedule = keep_schedule});
  text += shaders_of(compilation.plan);
  for (const plan::Constant& constant : compilation.constants) {
    text += "\n-- At load\n" + shaders_of(constant.plan);
  }
  return text;
}

void write_corpus(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  for (const auto& [name, outputs] : Corpus().graphs()) {
    const std::filesystem::path path = folder / (name + ".txt");
    std::ofstream file(path);
    file << "== Default limits\n"
         << listing_of(outputs, {}) << "\n== Large device\n"
         << listing_of(outputs, kLargeTarget);
    if (!file.flush()) fail(ErrorKind::InvalidArgument, "cannot write {}", path.string());
  }
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  if (argc != 2) {
    fmt::print(stderr, "usage: kernel_corpus OUTDIR\n");
    return 2;
  }
  try {
    weft::write_corpus(argv[1]);
  } catch (const std::exception& error) {
    fmt::print(stderr, "kernel_corpus: {}\n", error.what());
    return 1;
  }
}
