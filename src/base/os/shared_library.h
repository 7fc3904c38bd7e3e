// Shared libraries that are loaded at run time, as those of GPU drivers are.
#pragma once

#include <string>
#include <vector>

namespace weft {

/// A library is never unloaded, because drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path);

  /// Why the library did not load. Empty if it did.
  const std::string& failure() const { return failure_; }

  /// Null if the library lacks the function, or did not load.
  template <typename FunctionPointer>
  FunctionPointer find(const char* name) const {
    return reinterpret_cast<FunctionPointer>(find_symbol(name));
  }

 private:
  void* find_symbol(const char* name) const;

  void* handle_;
  std::string failure_;
};

/// Where an installation puts the libraries that ship with Weft, best first. Each ends in a
/// separator.
std::vector<std::string> bundled_library_folders();

}  // namespace weft
