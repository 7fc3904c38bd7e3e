// Tests on a tensor's elements that tell computed tables, such as masks, from learned weights.
#pragma once

#include <weft/array.h>

namespace weft::onnx {

bool has_equal_elements(const Array& array);

/// Whether some element is minus infinity, or so low that it can only stand for that.
bool has_minus_infinity(const Array& array);

// Many weights are initialised to one value, so the tests below all fail for a uniform tensor.

/// The one value that the tensor holds besides zero, if it holds just those two; else zero.
double value_beside_zero(const Array& array);

/// Whether each matrix of the last two axes is constant along its diagonals, as is a causal mask or
/// a bias that depends on distance.
bool depends_on_distance(const Array& array);

/// Whether the tensor tabulates sines, cosines or multiples of a position, as do sinusoidal
/// embeddings, rotary caches, ALiBi's biases and Fourier bases.
bool is_position_table(const Array& array);

/// Whether the elements are positive and strictly falling, as an embedding's frequencies are.
bool is_falling(const Array& array);

}  // namespace weft::onnx
