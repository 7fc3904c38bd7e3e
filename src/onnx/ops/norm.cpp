#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

constexpr int kChannelAxis = 1;

double epsilon(Call& call) { return call.real("epsilon", 1e-5F); }

/// `stash_type` is the precision of the statistics, which Weft keeps in at least float32.
void accept_stash_type(Call& call) {
  if (const DType stash = call.dtype("stash_type", DType::F32); !is_float(stash)) {
    fail(ErrorKind::Unsupported, "stash_type {} is not supported", name_of(stash));
  }
}

Value affine_by_channel(const Value& x, const Value& scale, const Value& shift) {
  check_rank(x, 2);
  return affine(x, along_axis(scale, kChannelAxis, x->rank()),
                along_axis(shift, kChannelAxis, x->rank()));
}

Value mean_square(const Value& x, const std::vector<int>& axes) {
  return ops::mean(mul(x, x), axes, true);
}

Values batch_norm(Call& call) {
  call.ignore({"momentum", "is_test", "spatial"});
  const Value x = widened(call[0]);
  const auto parameter = [&](int input) { return ir::cast(call[input], x->dtype()); };
  const auto normalised = [&](const Value& mean, const Value& variance) {
    const Value scale = div(parameter(1), ops::sqrt(add(variance, epsilon(call))));
    const Value shift = sub(parameter(2), mul(mean, scale));
    // Before opset 9, parameters may cover all axes but the batch.
    const bool covers_all = scale->rank() >= x->rank() - 1;
    return ir::cast(covers_all ? affine(x, scale, shift) : affine_by_channel(x, scale, shift),
                    call[0]->dtype());
  };
  if (!call.flag("training_mode")) return {normalised(parameter(3), parameter(4))};

  std::vector<int> axes = axis_range(0, x->rank());
  std::erase(axes, kChannelAxis);
  const Value centre = ops::mean(x, axes, true);
  const Value mean = ir::reshape(centre, call[3]->shape());
  const Value variance = ir::reshape(mean_square(sub(x, centre), axes), call[4]->shape());
  const double momentum = call.real("momentum", 0.9F);
  const auto running = [&](int input, const Value& current) {
    return ir::cast(add(mul(parameter(input), momentum), mul(current, 1 - momentum)),
                    call[input]->dtype());
  };
  return {normalised(mean, variance), running(3, mean), running(4, variance)};
}

Values layer_norm(Call& call) {
  accept_stash_type(call);
  const Value& x = call[0];
  const std::vector<int> axes = axis_range(call.axis(x->rank(), -1), x->rank());
  const Value y = affine(ops::normalise(x, axes, epsilon(call)), call[1], call.optional(2));
  if (call.output_count() == 1) return {y};
  const DType stash = call.dtype("stash_type", DType::F32);
  const Value mean = ops::mean(widened(x), axes, true);
  const Value deviation = ops::sqrt(add(mean_square(sub(widened(x), mean), axes), epsilon(call)));
  return {y, ir::cast(mean, stash), ir::cast(div(1, deviation), stash)};
}

Value rms_norm(Call& call) {
  accept_stash_type(call);
  const Value& x = call[0];
  const std::vector<int> axes = axis_range(call.axis(x->rank(), -1), x->rank());
  const Value unit = ops::rms_normalise(widened(x), axes, epsilon(call));
  return affine(ir::cast(unit, call[1]->dtype()), call[1], nullptr);
}

Value instance_norm(Call& call) {
  const Value& x = call[0];
  return affine_by_channel(ops::normalise(x, axis_range(2, x->rank()), epsilon(call)), call[1],
                           call[2]);
}

Value group_norm(Call& call) {
  accept_stash_type(call);
  const Value& x = call[0];
  check_rank(x, 2);
  const int64_t groups = call.positive("num_groups");
  const Value grouped = split_axis(x, kChannelAxis, {groups, x->dim(kChannelAxis) / groups});
  const Value unit = ops::normalise(grouped, axis_range(2, grouped->rank()), epsilon(call));
  // Opset 18 has parameters for each group, and opset 21 for each channel.
  if (call.opset() < 21) return ir::reshape(affine_by_channel(unit, call[1], call[2]), x->shape());
  return affine_by_channel(ir::reshape(unit, x->shape()), call[1], call[2]);
}

Value mean_variance_norm(Call& call) {
  const Value x = widened(call[0]);
  // Before opset 9 this was an experimental op, with two flags for its axes and its scaling.
  const bool is_experimental = call.opset() < 9;
  std::vector<int> axes = {0, 2, 3};
  if (!is_experimental) {
    axes = call.axes(x->rank()).value_or(axes);
  } else if (call.flag("across_channels")) {
    axes.clear();
  }
  if (axes.empty()) axes = axis_range(0, x->rank());
  Value y = sub(x, ops::mean(x, axes, true));
  if (!is_experimental || call.flag("normalize_variance", true)) {
    y = div(y, add(ops::sqrt(mean_square(y, axes)), call.real("epsilon", 1e-9F)));
  }
  return ir::cast(y, call[0]->dtype());
}

Value lp_norm(Call& call) {
  const Value x = widened(call[0]);
  const int axis = call.axis(x->rank(), -1);
  const int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) fail(ErrorKind::Unsupported, "p {} is not supported, only 1, 2", p);
  const Value sum = ir::reduce(Op::Add, p == 1 ? unary(Op::Abs, x) : mul(x, x), {axis});
  const Value norm = p == 1 ? sum : ops::sqrt(sum);
  // Dividing a zero row by infinity keeps both it and its gradient at zero.
  const Value divisor = where(ops::equal(norm, 0), Scalar::highest(x->dtype()), norm);
  return ir::cast(div(x, divisor), call[0]->dtype());
}

Value local_response_norm(Call& call) {
  const Value x = widened(call[0]);
  check_rank(x, 2);
  const int64_t size = call.positive("size");
  Dims before(x->rank());
  Dims after(x->rank());
  before[kChannelAxis] = (size - 1) / 2;
  after[kChannelAxis] = size / 2;
  const Value neighbours =
      ir::window(ir::pad(mul(x, x), before, after, 0), {kChannelAxis}, {size}, {1}, {1});
  const Value energy = mul(ops::mean(neighbours, {-1}, false), call.real("alpha", 1e-4F));
  const Value damping =
      ops::apply(Op::Pow, {add(energy, call.real("bias", 1)), call.real("beta", 0.75)});
  return ir::cast(div(x, damping), call[0]->dtype());
}

}  // namespace

Value affine(const Value& x, const Value& scale, const Value& shift) {
  const auto like_x = [&](const Value& v) {
    return ops::broadcast_to(ir::cast(v, x->dtype()), x->shape());
  };
  const Value scaled = mul(x, like_x(scale));
  return shift ? add(scaled, like_x(shift)) : scaled;
}

OpTable norm_ops() {
  return {
      {"BatchNormalization", batch_norm, "Trains from opset 14 on"},
      {"GroupNormalization", rare(group_norm)},
      {"InstanceNormalization", instance_norm},
      {"LRN", rare(local_response_norm)},
      {"LayerNormalization", layer_norm},
      {"LpNormalization", rare(lp_norm), "`p` is 1 or 2"},
      {"MeanVarianceNormalization", rare(mean_variance_norm)},
      {"RMSNormalization", rms_norm},
      {"SimplifiedLayerNormalization", rms_norm,
       "ONNX Runtime's. Refuses the statistics for training"},
  };
}

}  // namespace weft::onnx
