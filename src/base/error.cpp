#include "base/error.h"

#include "base/printable.h"

namespace weft {

Error::Error(ErrorKind kind, const std::string& message)
    : std::runtime_error(printable(message)), kind_(kind) {}

void internal_error(std::string_view what, std::source_location where) {
  std::string_view file = where.file_name();
  file.remove_prefix(file.find_last_of('/') + 1);
  fail(ErrorKind::Internal, "internal error at {}:{}: {}", file, where.line(), what);
}

}  // namespace weft
