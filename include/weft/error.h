/// Error: the exception that Weft throws, and its kinds.
#pragma once

#include <stdexcept>
#include <string>

namespace weft {

enum class ErrorKind {
  InvalidArgument,  ///< A wrong name, shape, type or value in a call.
  InvalidFile,      ///< A file that is missing, unreadable or malformed.
  Unsupported,      ///< Valid, but beyond what Weft or the device can do.
  OutOfMemory,      ///< The device has no room for an allocation.
  Device,           ///< No such device, or it failed or was lost.
  Internal,         ///< A fault in Weft itself.
  Cancelled,        ///< A `should_stop` said true.
};

/// What Weft throws. `what()` is one line of UTF-8 that names the cause. Bytes that would break it
/// or drive a terminal, as a name in a file may have, appear as `\xNN`.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, int system_error = 0);

  ErrorKind kind() const { return kind_; }
  /// The `errno` of the system call that failed, or zero if that was not the cause.
  int system_error() const { return system_error_; }

 private:
  ErrorKind kind_;
  int system_error_;
};

}  // namespace weft
