#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace weft {
namespace {

[[noreturn]] void cannot_read(const std::string& path, std::string_view cause) {
  fail(ErrorKind::InvalidFile, "cannot read {}: {}", path, cause);
}

std::string last_error() { return std::generic_category().message(errno); }

class Descriptor {
 public:
  // Without O_NONBLOCK, opening a pipe that has no writer would never return.
  explicit Descriptor(const std::string& path)
      : number_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (number_ < 0) cannot_read(path, last_error());
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::open(const std::string& path) {
  return std::make_shared<const MappedFile>(path);
}

MappedFile::MappedFile(const std::string& path) {
  if (path.find('\0') != std::string::npos) cannot_read(path, "a path cannot contain NUL");
  const Descriptor file(path);
  struct stat status{};
  if (::fstat(file.number(), &status) != 0) cannot_read(path, last_error());
  if (S_ISDIR(status.st_mode)) cannot_read(path, "it is a folder");
  if (!S_ISREG(status.st_mode)) cannot_read(path, "it is a pipe or a device; save it as a file");
  size_ = static_cast<size_t>(status.st_size);
  if (size_ == 0) return;
  data_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (data_ == MAP_FAILED) cannot_read(path, last_error());
}

MappedFile::~MappedFile() {
  if (size_ != 0) ::munmap(data_, size_);
}

}  // namespace weft
