// Writes each WGSL and GLSL shader of the corpus to a file of its own, for other makers' compilers.
#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "compiler/compile.h"
#include "corpus.h"

int main(int argc, char** argv) try {
  using weft::Target;
  if (argc != 2) throw std::invalid_argument("usage: corpus_shaders OUTDIR");
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);

  Target with_subgroups = weft::ops::kLargeTarget;
  with_subgroups.subgroup_size = with_subgroups.max_subgroup_size = 32;
  with_subgroups.max_submitted_work = 1'000'000'000;
  const Target fragments{.language = weft::Language::Glsl,
                         .has_compute = false,
                         .max_planes = 4,
                         .max_workgroups_per_axis = INT32_MAX,
                         .max_storage_buffers = 16,
                         .max_binding_bytes = 1 << 30,
                         .max_buffer_bytes = 1 << 30};
  for (const auto& [name, outputs] : weft::ops::Corpus().graphs()) {
    int count = 0;
    for (const Target& target : {Target{}, with_subgroups, fragments}) {
      const weft::plan::Plan plan = weft::compiler::compile({outputs}, target).plan;
      for (const weft::plan::Program& program : plan.programs) {
        std::ofstream file(
            folder / fmt::format("{}_{}.{}", name, count++, target.has_compute ? "wgsl" : "frag"));
        file.exceptions(std::ios::failbit | std::ios::badbit);
        file << program.source << std::flush;
      }
    }
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "corpus_shaders: {}\n", error.what());
  return 1;
}
