// Ops that draw new numbers on each run.
#include "graph/ops/random.h"

#include <bit>

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

model::Draw draw_by_float_seed(Call& call) {
  if (!call.has("seed")) return call.draw(std::nullopt);
  return call.draw(std::bit_cast<uint32_t>(static_cast<float>(call.real("seed"))));
}

Value uniform_of(const model::Draw& draw, const Dims& shape, DType dtype = DType::F32) {
  return ops::random_uniform(draw.key, shape, dtype, draw.stream);
}

Value draw_uniform(Call& call, const Dims& shape, DType dtype) {
  const double low = call.real("low", 0);
  const Value unit = widened(uniform_of(draw_by_float_seed(call), shape, dtype));
  return ir::cast(add(mul(unit, call.real("high", 1) - low), low), dtype);
}

Value draw_normal(Call& call, const Dims& shape, DType dtype) {
  const auto [key, stream] = draw_by_float_seed(call);
  const Value unit = widened(ops::random_normal(key, shape, dtype, stream));
  return ir::cast(add(mul(unit, call.real("scale", 1)), call.real("mean", 0)), dtype);
}

using Distribution = Value (*)(Call&, const Dims&, DType);

template <Distribution kDistribution>
Value draw_in_shape(Call& call) {
  if (!call.has("shape")) fail(ErrorKind::InvalidFile, "attribute 'shape' is missing");
  return kDistribution(call, to_dims(call.integers("shape")), call.dtype("dtype", DType::F32));
}

template <Distribution kDistribution>
Value draw_like(Call& call) {
  return kDistribution(call, call[0]->shape(), call.dtype("dtype", call[0]->dtype()));
}

Value bernoulli(Call& call) {
  ir::check_domain(Op::Exp, call[0]);
  const Value unit = uniform_of(draw_by_float_seed(call), call[0]->shape());
  return ir::cast(ops::less(unit, ir::cast(call[0], DType::F32)),
                  call.dtype("dtype", call[0]->dtype()));
}

/// The largest logit after adding Gumbel noise is a sample of their softmax.
Value multinomial(Call& call) {
  check_rank(call[0], 2, 2);
  const Value logits = ops::unsqueeze(ir::cast(call[0], DType::F32), 1);
  const Dims shape{logits->dim(0), call.integer("sample_size", 1), logits->dim(2)};
  // Above zero, so that the noise is finite.
  const Value unit = maximum(uniform_of(draw_by_float_seed(call), shape), 0x1p-25);
  const Value noise = unary(Op::Log, unary(Op::Neg, unary(Op::Log, unit)));
  return ir::cast(ops::arg_extremum(Op::Max, sub(logits, noise), 2, false),
                  call.dtype("dtype", DType::I32));
}

Values dropout(Call& call) {
  const Value& x = call[0];
  if (!call.has(2) || !call.scalar(2).as_bool()) {
    call.ignore({"seed", "ratio", "is_test"});
    return {x, ir::full(x->shape(), Scalar(1).to(call.opset() < 10 ? x->dtype() : DType::Bool))};
  }
  const Scalar given = call.has(1) ? call.scalar(1) : Scalar(0.5);
  const double ratio = given.as_double();
  if (!(ratio >= 0 && ratio < 1)) {
    fail(ErrorKind::InvalidArgument, "ratio {} is not from 0 up to 1", given.to_string());
  }
  std::optional<uint32_t> seed;
  if (call.has("seed")) seed = static_cast<uint32_t>(call.integer("seed"));
  const Value kept = ops::less_equal(ratio, uniform_of(call.draw(seed), x->shape()));
  const Value scaled = mul(mul(widened(x), ir::cast(kept, widened(x)->dtype())), 1 / (1 - ratio));
  return {ir::cast(scaled, x->dtype()), kept};
}

}  // namespace

OpTable random_ops() {
  return {
      {"Bernoulli", bernoulli},
      {"Dropout", dropout, "Trains only if the input `training_mode` says so"},
      {"Multinomial", multinomial},
      {"RandomNormal", draw_in_shape<draw_normal>},
      {"RandomNormalLike", draw_like<draw_normal>},
      {"RandomUniform", draw_in_shape<draw_uniform>},
      {"RandomUniformLike", draw_like<draw_uniform>},
  };
}

}  // namespace weft::onnx
