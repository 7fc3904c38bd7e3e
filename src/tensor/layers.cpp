#include <algorithm>
#include <cmath>

#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/conv_transpose.h"
#include "graph/ops/einsum.h"
#include "graph/ops/functions.h"
#include "graph/ops/rearrange.h"
#include "tensor/op_support.h"

namespace weft {
namespace {

using detail::to_float;

Shape checked(std::string_view what, const Shape& values, int64_t least) {
  if (std::ranges::any_of(values,
                          [&](int64_t value) { return value < least || value > INT32_MAX; })) {
    fail(ErrorKind::InvalidArgument, "the {} must be from {} to {}, but got {}", what, least,
         INT32_MAX, list_of(values));
  }
  return values;
}

ops::Sliding sliding(const Shape& strides, const Shape& padding, const Shape& dilations) {
  const Dims pads = to_dims(checked("padding", padding, 0));
  return {checked("strides", strides, 1), checked("dilations", dilations, 1), pads, pads};
}

Value pool(Op combiner, const Value& x, const Shape& window, const PoolOptions& options) {
  const Dims taps = to_dims(checked("window", window, 1));
  if (std::ssize(window) != x->rank() - 2) {
    fail(ErrorKind::InvalidArgument,
         "the window {} needs a size for each axis of {} after batch and channel", list_of(window),
         ir::type_of(x));
  }
  const Shape& strides = options.strides.empty() ? window : options.strides;
  return ops::pool(combiner, x, taps, sliding(strides, options.padding, options.dilations));
}

void check_channels(const Value& x) {
  if (x->rank() < 2) {
    fail(ErrorKind::InvalidArgument, "the input must be [batch, channels, size...], but is {}",
         ir::type_of(x));
  }
}

/// `mask` may be null.
Value attend(const Values& qkv, const Value& mask, const AttentionOptions& options) {
  ops::Attention parts{.queries = qkv[0], .keys = qkv[1], .values = qkv[2]};
  // Called for its shape checks alone: the masks and the scale below rely on valid shapes.
  ops::attention(parts);
  const Dim& queries = parts.queries->dim(-2);
  const Dim& keys = parts.keys->dim(-2);
  const int64_t depth = std::max<int64_t>(decide_value(parts.queries->dim(-1)), 1);
  parts.scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(depth)));
  if (mask && is_float(mask->dtype())) {
    parts.bias = ir::cast(mask, parts.queries->dtype());
  } else {
    parts.keep = mask;
  }
  if (options.causal) {
    const Value earlier = ops::causal_mask(queries, keys, keys - queries);
    parts.keep = parts.keep ? ops::apply(Op::And, {parts.keep, earlier}) : earlier;
  }
  parts.zero_undefined_rows = mask || (options.causal && decide_less(keys, queries));
  return ops::attention(parts);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  return derive("matmul", {a, b}, [](const Values& operands) {
    const Values in = detail::promote(operands);
    return ops::matmul(in[0], in[1]);
  });
}

Tensor einsum(const std::string& equation, const std::vector<Tensor>& operands) {
  return derive("einsum", {operands.begin(), operands.end()},
                [&](const Values& in) { return ops::einsum(equation, detail::promote(in)); });
}

Tensor conv(const Tensor& x, const Tensor& weights, const ConvOptions& options) {
  return derive("conv", {x, weights}, [&](const Values& operands) {
    const Values in = detail::promote(operands);
    checked("groups", {options.groups}, 1);
    return ops::conv(in[0], in[1], sliding(options.strides, options.padding, options.dilations),
                     options.groups);
  });
}

Tensor conv_transpose(const Tensor& x, const Tensor& weights, const ConvOptions& options,
                      const std::vector<int64_t>& output_padding) {
  return derive("conv_transpose", {x, weights}, [&](const Values& operands) {
    const Values in = detail::promote(operands);
    ops::Sliding window = ops::complete(
        "conv_transpose", in[0], sliding(options.strides, options.padding, options.dilations));
    if (!output_padding.empty() && output_padding.size() != window.strides.size()) {
      fail(ErrorKind::InvalidArgument, "{} needs {} output pads, but got {}", ir::type_of(in[0]),
           window.strides.size(), output_padding.size());
    }
    checked("output padding", output_padding, 0);
    for (size_t i = 0; i < output_padding.size(); ++i) {
      window.pad_after[i] = window.pad_after[i] - output_padding[i];
    }
    return ops::conv_transpose(in[0], in[1], window, options.groups);
  });
}

Tensor max_pool(const Tensor& x, const Shape& window, const PoolOptions& options) {
  return derive("max_pool", x, [&](const Value& v) { return pool(Op::Max, v, window, options); });
}

Tensor avg_pool(const Tensor& x, const Shape& window, const PoolOptions& options) {
  return derive("avg_pool", x, [&](const Value& v) {
    return ops::in_float32(to_float(v), [&](const Value& wide) {
      const Value sums = pool(Op::Add, wide, window, options);
      if (std::ranges::all_of(options.padding, [](int64_t width) { return width == 0; })) {
        return ops::div(sums, ir::full({}, product(to_dims(window)), wide->dtype()));
      }
      Dims plane = wide->shape();
      plane[0] = plane[1] = 1;
      const Value ones = ir::full(plane, Scalar(1).to(wide->dtype()));
      return ops::div(sums, pool(Op::Add, ones, window, options));
    });
  });
}

Tensor softmax(const Tensor& x, const Axes& axes) {
  return derive("softmax", x,
                [&](const Value& v) { return ops::softmax(to_float(v), resolve(axes, v)); });
}

Tensor log_softmax(const Tensor& x, const Axes& axes) {
  return derive("log_softmax", x,
                [&](const Value& v) { return ops::log_softmax(to_float(v), resolve(axes, v)); });
}

Tensor layer_norm(const Tensor& x, const Axes& axes, double epsilon) {
  return derive("layer_norm", x, [&](const Value& v) {
    return ops::normalise(to_float(v), resolve(axes, v), epsilon);
  });
}

Tensor rms_norm(const Tensor& x, const Axes& axes, double epsilon) {
  return derive("rms_norm", x, [&](const Value& v) {
    return ops::in_float32(to_float(v), [&](const Value& wide) {
      return ops::rms_normalise(wide, resolve(axes, v), epsilon);
    });
  });
}

Tensor group_norm(const Tensor& x, int64_t groups, double epsilon) {
  return derive("group_norm", x, [&](const Value& v) {
    check_channels(v);
    checked("groups", {groups}, 1);
    if (v->dim(1) % groups != 0) {
      fail(ErrorKind::InvalidArgument, "the channels of {} do not divide into {} groups",
           ir::type_of(v), groups);
    }
    const Value grouped = ops::split_axis(to_float(v), 1, {groups, v->dim(1) / groups});
    return ir::reshape(ops::normalise(grouped, axis_range(2, grouped->rank()), epsilon),
                       v->shape());
  });
}

Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance, double epsilon) {
  return derive("batch_norm", {x, mean, variance}, [&](const Values& in) {
    check_channels(in[0]);
    return ops::in_float32(to_float(in[0]), [&](const Value& wide) {
      const auto by_channel = [&](const Value& statistic) {
        if (statistic->shape() != Dims{wide->dim(1)}) {
          fail(ErrorKind::InvalidArgument, "the statistics {} do not fit the channels of {}",
               ir::type_of(statistic), ir::type_of(in[0]));
        }
        return ops::along_axis(ir::cast(statistic, wide->dtype()), 1, wide->rank());
      };
      const Value centred = ops::sub(wide, by_channel(in[1]));
      return ops::div(centred, ops::sqrt(ops::add(by_channel(in[2]), epsilon)));
    });
  });
}

Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values,
                 const AttentionOptions& options) {
  std::vector<Operand> operands{queries, keys, values};
  if (options.mask) operands.emplace_back(*options.mask);
  return derive("attention", operands, [&](const Values& in) {
    const Value mask = options.mask ? in.back() : nullptr;
    if (mask && is_integer(mask->dtype())) {
      fail(ErrorKind::InvalidArgument, "the mask must be bool or float, but is {}",
           ir::type_of(mask));
    }
    return attend(detail::promote({in[0], in[1], in[2]}, detail::TypeKind::Float), mask, options);
  });
}

}  // namespace weft
