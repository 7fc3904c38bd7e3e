#include "tensor/custom/shader.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "tensor/custom/glsl_program.h"
#include "tensor/state.h"

namespace weft::detail::custom {
namespace {

std::string_view text_before(std::string_view text, std::string_view mark) {
  return text.substr(0, text.find(mark));
}

/// Returns all of `text` if `mark` is absent.
std::string_view text_after(std::string_view text, std::string_view mark) {
  const size_t found = text.find(mark);
  return found == std::string_view::npos ? text : text.substr(found + mark.size());
}

int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// wgpu prints the innermost cause, then the whole chain of causes, which repeats the innermost.
std::string_view innermost_cause(std::string_view causes) {
  for (size_t length = causes.size() / 2; length > 0; --length) {
    if (causes.ends_with(causes.substr(0, length))) return causes.substr(0, length);
  }
  return causes;
}

/// wgpu gives "... error: WHAT ┌─ NAME:LINE:COLUMN │ EXCERPT = CAUSE". The excerpt is laid out for
/// a terminal, and may start at the enclosing function. Its last source line has the error.
std::string restate_wgsl_error(std::string_view log) {
  constexpr std::string_view kExcerpt = " ┌─ ";
  constexpr std::string_view kGutter = " │";
  if (log.find(kExcerpt) == std::string_view::npos) {
    return std::string(text_after(log, "Caused by: "));
  }
  const std::string_view what = text_after(text_before(log, kExcerpt), "error: ");
  const std::string_view excerpt = text_after(log, kExcerpt);
  int line = leading_number(text_after(excerpt, ":"));
  size_t end = 0;
  for (size_t gutter = 0; (gutter = excerpt.find(kGutter, end)) != std::string_view::npos;) {
    const std::string_view word = excerpt.substr(excerpt.rfind(' ', gutter - 1) + 1);
    line = std::max(line, leading_number(word));
    end = gutter + kGutter.size();
  }
  const std::string_view rest = excerpt.substr(end);
  const size_t cause = rest.rfind(" = ");
  if (cause == std::string_view::npos) return fmt::format("line {}: {}", line, what);
  return fmt::format("line {}: {}: {}", line, what, innermost_cause(rest.substr(cause + 3)));
}

/// Drivers write line 7 as "0:7" or "0(7)".
std::string restate_glsl_error(std::string_view log) {
  log = text_before(log, " error: linking with uncompiled");
  const size_t place = std::min(log.find("0:"), log.find("0("));
  const int line = place == std::string_view::npos ? 0 : leading_number(log.substr(place + 2));
  if (line == 0) return std::string(log);
  const std::string_view what = text_after(log.substr(place), ": ");
  return line < kFirstPreludeLine ? fmt::format("line {}: {}", line, what) : std::string(what);
}

}  // namespace

engine::GpuEngine& wgsl_engine(const Device& device, std::string_view subject) {
  engine::GpuEngine* engine = engine_of(device).gpu();
  if (engine == nullptr || engine->target().language != Language::Wgsl) {
    fail(ErrorKind::Unsupported,
         "{}: WGSL runs on the webgpu device, but this one is {}; use Device::open(\"webgpu\")",
         subject, device.info().backend);
  }
  return *engine;
}

std::unique_ptr<engine::RawProgram> compile_shader(engine::GpuEngine& engine,
                                                   const plan::Program& program,
                                                   std::string_view subject) {
  try {
    return std::make_unique<engine::RawProgram>(engine, program);
  } catch (const Error& error) {
    const std::string_view log = error.what();
    const std::string lead = fmt::format("cannot compile kernel {}: ", program.name);
    if (error.kind() != ErrorKind::Device || !log.starts_with(lead)) throw;
    const auto restate = program.signature ? restate_wgsl_error : restate_glsl_error;
    fail(ErrorKind::InvalidArgument, "{}: {}", subject, restate(log.substr(lead.size())));
  }
}

void check_workgroups(const Extent& workgroups, const Target& target, std::string_view subject) {
  const std::array counts{workgroups.x, workgroups.y, workgroups.z};
  if (std::ranges::min(counts) < 0) {
    fail(ErrorKind::InvalidArgument, "{}: the workgroup count {} is negative", subject,
         list_of(counts));
  }
  if (std::ranges::max(counts) > target.max_workgroups_per_axis) {
    fail(ErrorKind::InvalidArgument,
         "{}: the workgroup count is {}, but the device allows {} on an axis; see fold_workgroups",
         subject, list_of(counts), target.max_workgroups_per_axis);
  }
}

bool is_identifier(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto fits = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
  };
  return !text.empty() && !is_digit(text.front()) && std::ranges::all_of(text, fits);
}

}  // namespace weft::detail::custom
