// The elementary functions of Doubles, which no shader language has. Each is within a few units in
// the last place; `pow` is within 1e-12 of its value.
#pragma once

#include "compiler/kernel/double.h"

namespace weft::kernel {

Double exp(const Double& x);
Double log(const Double& x);
Double sin(const Double& x);
Double cos(const Double& x);
Double tanh(const Double& x);
Double erf(const Double& x);
Double pow(const Double& x, const Double& y);

}  // namespace weft::kernel
