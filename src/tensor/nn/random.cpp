#include "graph/ops/random.h"

#include <weft/random.h>

#include <limits>

#include "graph/ops/sort.h"
#include "tensor/op_support.h"

namespace weft {
namespace {

/// What a draw adds to the state: 2^64 over the golden ratio. The number is odd, so the state
/// cycles through every value, and small seeds lie far apart on the cycle.
constexpr uint64_t kStateIncrement = 0x9e3779b97f4a7c15;

/// Builds a draw from the random key and the draw's other operands.
using DrawBuilder = std::function<Value(const Value& key, const Values& in)>;

/// A draw that is refused leaves the state as it was.
Tensor draw(std::string_view op, Tensor& state, std::vector<Operand> operands,
            const DrawBuilder& build) {
  operands.emplace_back(state);
  Tensor numbers = derive(op, operands, [&](const Values& in) {
    const Value shifts = ops::mul(ir::iota({2}, 0, DType::U64), 32);
    return build(ir::cast(ops::apply(Op::ShiftRight, {in.back(), shifts}), DType::U32), in);
  });
  // Realized, so that no draw's plan depends on how many came before it.
  (state += kStateIncrement).realize();
  return numbers;
}

Value random_uint64(const Value& key, const Dims& shape) {
  const auto word = [&](uint32_t stream) {
    return ir::cast(ops::random_bits(key, shape, stream), DType::U64);
  };
  return ops::apply(Op::Or, {ops::apply(Op::ShiftLeft, {word(0), 32}), word(1)});
}

Value scale_and_shift(const Value& unit, double scale, double shift) {
  return ops::in_float32(unit,
                         [&](const Value& wide) { return ops::add(ops::mul(wide, scale), shift); });
}

}  // namespace

Generator::Generator(uint64_t seed, const Device& device) : state_({}, std::vector{seed}, device) {}

Tensor Generator::uniform(const Shape& shape, double low, double high, DType dtype) {
  return draw("uniform", state_, {}, [&](const Value& key, const Values&) {
    if (!(high >= low && high - low <= std::numeric_limits<float>::max())) {
      fail(ErrorKind::InvalidArgument, "float32 has no range from {} to {}", low, high);
    }
    return scale_and_shift(ops::random_uniform(key, detail::checked_dims(shape), dtype), high - low,
                           low);
  });
}

Tensor Generator::normal(const Shape& shape, double mean, double stddev, DType dtype) {
  return draw("normal", state_, {}, [&](const Value& key, const Values&) {
    if (!(stddev >= 0))
      fail(ErrorKind::InvalidArgument, "stddev must be at least 0, but is {}", stddev);
    return scale_and_shift(ops::random_normal(key, detail::checked_dims(shape), dtype), stddev,
                           mean);
  });
}

Tensor Generator::integers(const Shape& shape, int64_t low, int64_t high, DType dtype) {
  return draw("integers", state_, {}, [&](const Value& key, const Values&) {
    if (high <= low)
      fail(ErrorKind::InvalidArgument, "there is no integer from {} up to {}", low, high);
    if (!is_integer(dtype))
      fail(ErrorKind::InvalidArgument, "{} is not an integer type", name_of(dtype));
    for (const int64_t end : {low, high - 1}) detail::convert(ir::full({}, Scalar(end)), dtype);
    const uint64_t count = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
    const Value offsets =
        ops::apply(Op::Rem, {random_uint64(key, detail::checked_dims(shape)), count});
    return ir::cast(ops::add(ir::cast(offsets, DType::I64), low), dtype);
  });
}

Tensor Generator::bernoulli(const Shape& shape, const Operand& probability) {
  return draw("bernoulli", state_, {probability}, [&](const Value& key, const Values& in) {
    if (const auto number = in[0]->constant();
        number && !(number->as_double() >= 0 && number->as_double() <= 1)) {
      fail(ErrorKind::InvalidArgument, "the probability {} is not from 0 to 1",
           number->as_double());
    }
    const Dims dims = detail::checked_dims(shape);
    return ops::less(ops::random_uniform(key, dims),
                     ops::broadcast_to(detail::convert(in[0], DType::F32), dims));
  });
}

Tensor Generator::categorical(const Tensor& logits, int axis) {
  return draw("categorical", state_, {logits}, [&](const Value& key, const Values& in) {
    // The Gumbel-max trick. The lower bound keeps a draw of zero from making the noise infinite.
    const Value unit = ops::maximum(ops::random_uniform(key, in[0]->shape()), 0x1p-25);
    const Value noise = ops::unary(Op::Log, ops::unary(Op::Neg, ops::unary(Op::Log, unit)));
    return ops::arg_extremum(Op::Max, ops::sub(ir::cast(in[0], DType::F32), noise), axis, false);
  });
}

Tensor Generator::permutation(int64_t count) {
  return draw("permutation", state_, {}, [&](const Value& key, const Values&) {
    // Materialised, since a sort reads each key many times. With 64 bits, ties are negligible.
    const Value ranks = ir::materialise(random_uint64(key, detail::checked_dims({count})));
    return ops::sort(ranks, 0, ops::SortOrder::Ascending, count).positions;
  });
}

}  // namespace weft
