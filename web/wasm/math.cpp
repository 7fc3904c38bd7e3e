// The C library's transcendental functions, taken from JavaScript. Their tables do not compress.
#include <emscripten/em_math.h>

#include <cmath>

extern "C" {

double sin(double x) { return emscripten_math_sin(x); }
double cos(double x) { return emscripten_math_cos(x); }
double tanh(double x) { return emscripten_math_tanh(x); }
double exp(double x) { return emscripten_math_exp(x); }
double expm1(double x) { return emscripten_math_expm1(x); }
double log(double x) { return emscripten_math_log(x); }
float logf(float x) { return static_cast<float>(emscripten_math_log(x)); }

double pow(double x, double y) {
  const bool is_nan_in_javascript = x == 1 || (x == -1 && std::isinf(y));
  return is_nan_in_javascript ? 1 : emscripten_math_pow(x, y);
}

}  // extern "C"
