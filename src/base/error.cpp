#include "base/error.h"

#include "base/printable.h"

namespace weft {

Error::Error(ErrorKind kind, const std::string& message, int system_error)
    : std::runtime_error(printable(message)), kind_(kind), system_error_(system_error) {}

Error with_subject(std::string_view subject, const Error& error) {
  return {error.kind(), fmt::format("{}: {}", subject, error.what()), error.system_error()};
}

void internal_error(std::string_view what, std::source_location where) {
  std::string_view file = where.file_name();
  file.remove_prefix(file.find_last_of('/') + 1);
  fail(ErrorKind::Internal, "internal error at {}:{}: {}", file, where.line(), what);
}

}  // namespace weft
