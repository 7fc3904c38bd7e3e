#include "base/os/trigonometry.h"

#include <cmath>

namespace weft {

double sine(double angle) { return std::sin(angle); }
double cosine(double angle) { return std::cos(angle); }

}  // namespace weft
