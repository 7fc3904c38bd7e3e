// The sine and cosine, accurate for arguments of any size, as those of mingw-w64 are not.
#pragma once

namespace weft {

double sine(double angle);
double cosine(double angle);

}  // namespace weft
