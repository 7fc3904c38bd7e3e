#include "compiler/render/spirv/values.h"

#include <bit>

#include "base/error.h"

namespace weft::render {
namespace {

constexpr std::string_view kFloatControls = "SPV_KHR_float_controls";
constexpr std::string_view kDotProduct = "SPV_KHR_integer_dot_product";

// SPV_KHR_cooperative_matrix. Distributions' headers may predate the extension.
constexpr auto kMatrixCapability = static_cast<spv::Capability>(6022);
constexpr auto kOpTypeMatrix = static_cast<spv::Op>(4456);
constexpr auto kOpMatrixLoad = static_cast<spv::Op>(4457);
constexpr auto kOpMatrixStore = static_cast<spv::Op>(4458);
constexpr auto kOpMatrixMulAdd = static_cast<spv::Op>(4459);
constexpr uint32_t kRowMajor = 0, kColumnMajor = 1;
constexpr uint32_t kUseLeft = 0, kUseRight = 1, kUseSums = 2;
constexpr uint32_t kAllMatricesAreSigned = 0xf;

/// Takes the choice for the operands' base type. Bases without a choice of their own are floats.
template <typename T>
T by_base(Base base, T floating, T is_signed, T is_unsigned, T boolean = {}) {
  switch (base) {
    case Base::Bool: return boolean;
    case Base::I32: return is_signed;
    case Base::U32: return is_unsigned;
    default: return floating;
  }
}

/// OpNop if there is none.
spv::Op core_instruction(Operation operation, Base base) {
  using enum spv::Op;
  switch (operation) {
    case Operation::Compose: return OpCompositeConstruct;
    case Operation::Select: return OpSelect;
    case Operation::Neg: return by_base(base, OpFNegate, OpSNegate, OpSNegate);
    case Operation::Not: return by_base(base, OpNop, OpNot, OpNot, OpLogicalNot);
    case Operation::Add: return by_base(base, OpFAdd, OpIAdd, OpIAdd);
    case Operation::Sub: return by_base(base, OpFSub, OpISub, OpISub);
    case Operation::Mul: return by_base(base, OpFMul, OpIMul, OpIMul);
    case Operation::Div: return by_base(base, OpFDiv, OpSDiv, OpUDiv);
    case Operation::Rem: return by_base(base, OpFRem, OpNop, OpUMod);
    case Operation::And: return by_base(base, OpNop, OpBitwiseAnd, OpBitwiseAnd, OpLogicalAnd);
    case Operation::Or: return by_base(base, OpNop, OpBitwiseOr, OpBitwiseOr, OpLogicalOr);
    case Operation::Xor: return by_base(base, OpNop, OpBitwiseXor, OpBitwiseXor, OpLogicalNotEqual);
    case Operation::ShiftLeft: return by_base(base, OpNop, OpShiftLeftLogical, OpShiftLeftLogical);
    case Operation::ShiftRight:
      return by_base(base, OpNop, OpShiftRightArithmetic, OpShiftRightLogical);
    case Operation::Equal: return by_base(base, OpFOrdEqual, OpIEqual, OpIEqual, OpLogicalEqual);
    case Operation::NotEqual:
      return by_base(base, OpFUnordNotEqual, OpINotEqual, OpINotEqual, OpLogicalNotEqual);
    case Operation::Less: return by_base(base, OpFOrdLessThan, OpSLessThan, OpULessThan);
    case Operation::LessEqual:
      return by_base(base, OpFOrdLessThanEqual, OpSLessThanEqual, OpULessThanEqual);
    default: return OpNop;
  }
}

/// GLSLstd450Bad if there is none.
GLSLstd450 standard_function(Operation operation, Base base) {
  switch (operation) {
    case Operation::Abs: return by_base(base, GLSLstd450FAbs, GLSLstd450SAbs, GLSLstd450Bad);
    case Operation::Min: return by_base(base, GLSLstd450FMin, GLSLstd450SMin, GLSLstd450UMin);
    case Operation::Max: return by_base(base, GLSLstd450FMax, GLSLstd450SMax, GLSLstd450UMax);
    case Operation::Exp: return GLSLstd450Exp;
    case Operation::Log: return GLSLstd450Log;
    case Operation::Sqrt: return GLSLstd450Sqrt;
    case Operation::Floor: return GLSLstd450Floor;
    case Operation::Ceil: return GLSLstd450Ceil;
    case Operation::Round: return GLSLstd450RoundEven;
    case Operation::Fma: return GLSLstd450Fma;
    default: return GLSLstd450Bad;
  }
}

}  // namespace

void SpirvValues::keep_infinities(uint32_t bits) {
  module_.require(spv::CapabilitySignedZeroInfNanPreserve, kFloatControls);
  module_.set_mode(spv::ExecutionModeSignedZeroInfNanPreserve, {bits});
}

SpirvValues::Id SpirvValues::pack_halves(Id low, Id high) {
  module_.require(spv::CapabilityRoundingModeRTE, kFloatControls);
  module_.require(spv::CapabilityDenormPreserve, kFloatControls);
  module_.set_mode(spv::ExecutionModeRoundingModeRTE, {16});
  module_.set_mode(spv::ExecutionModeDenormPreserve, {16});
  keep_infinities(16);
  const Id pair = module_.compute(spv::OpCompositeConstruct, type({Base::F32, 2}), {low, high});
  const Id halves = module_.compute(spv::OpFConvert, type({Base::F16, 2}), {pair});
  return module_.compute(spv::OpBitcast, type({Base::U32}), {halves});
}

SpirvValues::Id SpirvValues::compute_doubles(spv::Op op, const Words& operands) {
  module_.require(spv::CapabilityFloat64);
  keep_infinities(64);
  const Id number = module_.type(spv::OpTypeFloat, {64});
  const Id pair = type({Base::U32, 2});
  const auto operand = [&](size_t first) {
    const Id words =
        module_.compute(spv::OpCompositeConstruct, pair, {operands[first], operands[first + 1]});
    return module_.compute(GLSLstd450PackDouble2x32, number, {words});
  };
  const Id result = module_.compute(op, number, {operand(0), operand(2)});
  // Otherwise a driver may fuse and regroup, and so round unlike the emulation.
  module_.decorate(result, spv::DecorationNoContraction);
  return module_.compute(GLSLstd450UnpackDouble2x32, pair, {result});
}

SpirvValues::Id SpirvValues::matrix_type(Type of) {
  const Form form = of.form;
  const Id component = type({of.base});
  const MatrixShape& shape = matrix_.value();
  module_.require(kMatrixCapability, "SPV_KHR_cooperative_matrix");
  uint32_t use = kUseSums;
  if (form == Form::Left) use = kUseLeft;
  if (form == Form::Right) use = kUseRight;
  return module_.type(
      kOpTypeMatrix,
      {component, u32(spv::ScopeSubgroup), u32(form == Form::Right ? shape.depth : shape.rows),
       u32(form == Form::Left ? shape.depth : shape.columns), u32(use)});
}

SpirvValues::Id SpirvValues::compose_matrix(Type of, const Words& vectors) {
  Words elements;
  for (const Id vector : vectors) {
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const Id scalar = type({of.form == Form::Sum ? Base::F32 : Base::U32});
      const Id held = module_.compute(spv::OpCompositeExtract, scalar, {vector, lane});
      if (of.form == Form::Sum) {
        elements.push_back(held);
        continue;
      }
      const Id pair = module_.compute(spv::OpBitcast, type({Base::F16, 2}), {held});
      for (const uint32_t half : {0, 1}) {
        elements.push_back(
            module_.compute(spv::OpCompositeExtract, type({Base::F16}), {pair, half}));
      }
    }
  }
  Id matrix = module_.compute(spv::OpCompositeConstruct, type(of), {elements.front()});
  for (uint32_t i = 1; i < elements.size(); ++i) {
    matrix = module_.compute(spv::OpCompositeInsert, type(of), {elements[i], matrix, i});
  }
  return matrix;
}

/// Appends the last operands of a matrix load or store.
SpirvValues::Words SpirvValues::with_layout(Words operands, kernel::MatrixLayout layout) {
  operands.insert(operands.end(), {u32(layout.column_major ? kColumnMajor : kRowMajor),
                                   u32(layout.stride), spv::MemoryAccessNonPrivatePointerMask});
  return operands;
}

SpirvValues::Id SpirvValues::load_matrix(Id type, Id pointer, kernel::MatrixLayout layout) {
  return module_.compute(kOpMatrixLoad, type, with_layout({pointer}, layout));
}

void SpirvValues::store_matrix(Id pointer, Id matrix, kernel::MatrixLayout layout) {
  module_.emit(kOpMatrixStore, with_layout({pointer, matrix}, layout));
}

SpirvValues::Id SpirvValues::type(Type type) {
  if (type.form != Form::Plain) return matrix_type(type);
  if (type.lanes > 1) {
    return module_.type(spv::OpTypeVector,
                        {this->type({type.base}), static_cast<uint32_t>(type.lanes)});
  }
  switch (type.base) {
    case Base::Bool: return module_.type(spv::OpTypeBool);
    case Base::I32: return module_.type(spv::OpTypeInt, {32, /*signed=*/1});
    case Base::U32: return module_.type(spv::OpTypeInt, {32, /*signed=*/0});
    case Base::F32: return module_.type(spv::OpTypeFloat, {32});
    case Base::F16:
      module_.require(spv::CapabilityFloat16);
      return module_.type(spv::OpTypeFloat, {16});
    case Base::I8:
      module_.require(spv::CapabilityInt8);
      return module_.type(spv::OpTypeInt, {8, /*signed=*/1});
  }
  internal_error("a type has no SPIR-V form");
}

SpirvValues::Id SpirvValues::literal(Type of, uint32_t bits) {
  const Id id = type(of);
  if (of.lanes > 1 || of.form != Form::Plain) {
    return module_.constant(spv::OpConstantComposite, id,
                            Words(of.lanes, literal({of.base}, bits)));
  }
  if (of.base != Base::Bool) return module_.constant(spv::OpConstant, id, {bits});
  return module_.constant(bits != 0 ? spv::OpConstantTrue : spv::OpConstantFalse, id);
}

SpirvValues::Id SpirvValues::convert(Type from, Type to, Id value) {
  if (from == to) return value;
  const Id result = type(to);
  if (to.base == Base::Bool) {
    return module_.compute(core_instruction(Operation::NotEqual, from.base), result,
                           {value, literal(from, 0)});
  }
  if (from.base == Base::Bool) {
    const uint32_t one = to.base == Base::F32 ? std::bit_cast<uint32_t>(1.0F) : 1;
    return module_.compute(spv::OpSelect, result, {value, literal(to, one), literal(to, 0)});
  }
  const spv::Op op =
      by_base(to.base, by_base(from.base, spv::OpFConvert, spv::OpConvertSToF, spv::OpConvertUToF),
              by_base(from.base, spv::OpConvertFToS, spv::OpBitcast, spv::OpBitcast),
              by_base(from.base, spv::OpConvertFToU, spv::OpBitcast, spv::OpBitcast));
  return module_.compute(op, result, {value});
}

SpirvValues::Id SpirvValues::compute(const Expression& expression, Type from,
                                     const Words& operands) {
  const Id result = type(expression.type);
  const Id first = operands.front();
  switch (expression.operation) {
    case Operation::Opaque: return first;  // SPIR-V has no constant expressions to hide from.
    case Operation::Compose:
      if (expression.type.form != Form::Plain) return compose_matrix(expression.type, operands);
      break;
    case Operation::Splat:
      return module_.compute(spv::OpCompositeConstruct, result,
                             Words(expression.type.lanes, first));
    case Operation::Extract:
      return module_.compute(spv::OpCompositeExtract, result, {first, expression.payload});
    case Operation::UnpackHalf: {
      const Id pair = module_.compute(GLSLstd450UnpackHalf2x16, type({Base::F32, 2}), {first});
      return module_.compute(spv::OpCompositeExtract, result, {pair, expression.payload});
    }
    case Operation::PackHalves: return pack_halves(first, operands[1]);
    case Operation::AddDoubles: return compute_doubles(spv::OpFAdd, operands);
    case Operation::MultiplyDoubles: return compute_doubles(spv::OpFMul, operands);
    case Operation::ShuffleXor:
      module_.require(spv::CapabilityGroupNonUniformShuffle);
      return module_.compute(spv::OpGroupNonUniformShuffleXor, result,
                             {u32(spv::ScopeSubgroup), first, u32(expression.payload)});
    case Operation::DotBytes:
      module_.require(spv::CapabilityDotProductKHR, kDotProduct);
      module_.require(spv::CapabilityDotProductInput4x8BitPackedKHR, kDotProduct);
      return module_.compute(
          spv::OpSDotKHR, result,
          {first, operands[1], spv::PackedVectorFormatPackedVectorFormat4x8BitKHR});
    case Operation::Fma:
      if (from.base == Base::I8) {
        return module_.compute(kOpMatrixMulAdd, result,
                               {first, operands[1], operands[2], kAllMatricesAreSigned});
      }
      if (from.form != Form::Plain) return module_.compute(kOpMatrixMulAdd, result, operands);
      break;
    case Operation::Convert: return convert(from, expression.type, first);
    case Operation::Bitcast:
      return from == expression.type ? first : module_.compute(spv::OpBitcast, result, {first});
    case Operation::Abs:
      if (from.base == Base::U32) return first;
      break;
    case Operation::Rem:
      // Vulkan leaves OpSRem undefined for negative operands, and drivers do differ.
      if (from.base == Base::I32) {
        const Id quotient = module_.compute(spv::OpSDiv, result, operands);
        const Id product = module_.compute(spv::OpIMul, result, {quotient, operands[1]});
        return module_.compute(spv::OpISub, result, {first, product});
      }
      break;
    default: break;
  }
  if (const spv::Op op = core_instruction(expression.operation, from.base); op != spv::OpNop) {
    return module_.compute(op, result, operands);
  }
  const GLSLstd450 function = standard_function(expression.operation, from.base);
  ensure(function != GLSLstd450Bad, "an operation has no SPIR-V form");
  return module_.compute(function, result, operands);
}

}  // namespace weft::render
