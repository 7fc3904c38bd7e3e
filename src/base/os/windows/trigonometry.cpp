// mingw-w64 reduces an angle with the x87's 64 bits of pi, so these come from Windows' own C
// library.
#include "base/os/trigonometry.h"

#include "base/error.h"
#include "base/os/shared_library.h"

namespace weft {
namespace {

using RealFunction = double (*)(double);

RealFunction from_system(const char* name) {
  const auto function = SharedLibrary("ucrtbase.dll").find<RealFunction>(name);
  if (function == nullptr) fail(ErrorKind::Unsupported, "Weft needs ucrtbase.dll, of Windows 10");
  return function;
}

}  // namespace

double sine(double angle) {
  static const RealFunction kSine = from_system("sin");
  return kSine(angle);
}

double cosine(double angle) {
  static const RealFunction kCosine = from_system("cos");
  return kCosine(angle);
}

}  // namespace weft
