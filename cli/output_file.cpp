#include "output_file.h"

#include <algorithm>
#include <cctype>

#include "base/error_context.h"
#include "base/os/atomic_file.h"
#include "base/os/files.h"
#include "base/os/path.h"
#include "base/text.h"
#include "terminal.h"

namespace weft::cli {

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  if (is_standard_output(path_)) print_to_standard_error();
  // A pipe's reader would take the trial open below for the end of the data.
  if (std::error_code unknown; std::filesystem::is_fifo(native_path(path_), unknown)) return;
  with_context(path_, [&] { const AtomicFile trial(path_); });
}

std::string OutputFile::extension() const {
  const size_t dot = path_.find_last_of('.');
  if (dot == std::string::npos || dot < folder_of(path_).size()) return "";
  std::string extension = path_.substr(dot);
  for (char& letter : extension)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension.find_first_not_of(".0123456789") == std::string::npos ? "" : extension;
}

void OutputFile::check(const std::vector<std::string>& extensions,
                       const std::string& also_read) const {
  std::vector<std::string> read = read_.paths();
  read.push_back(also_read);
  for (const std::string& kept : read) {
    if (!is_same_file(path_, kept)) continue;
    fail("{}: saving would replace {}, which this command reads; name another file", path_, kept);
  }
  if (extension().empty() || std::ranges::count(extensions, extension()) > 0) return;
  fail("{}: this command cannot write a {} file; end the name in {}", path_, extension(),
       weft::join(extensions, " or "));
}

void OutputFile::save_text(std::string_view text) const {
  with_context(path_, [&] {
    AtomicFile file(path_);
    file.write(std::as_bytes(std::span(text)));
    file.commit_durably();
  });
}

}  // namespace weft::cli
