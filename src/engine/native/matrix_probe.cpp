#include "engine/native/matrix_probe.h"

#include <bit>

#include "compiler/codegen/half_tile.h"
#include "compiler/codegen/launch.h"
#include "compiler/render/spirv/spirv.h"

namespace weft::engine {
namespace {

using kernel::Base;
using kernel::Expr;
using kernel::Form;

constexpr int kElements = 1 << RegisterLayout::kElementBits;
constexpr std::array kForms{Form::Left, Form::Right, Form::Sum};

/// Fills each register of a matrix of each form with its own number, counted from one, and writes
/// the three matrices in row-major order. An operand is first multiplied by the identity.
kernel::Kernel probe_kernel(const Target& target) {
  kernel::Builder builder(target);
  const int size = target.matrix.value().rows;
  const int threads = target.subgroup_size;
  const int quads = size * size / kLanes;
  const Dim thread = codegen::launch(builder, threads, {1}).thread;
  builder.use_subgroups();
  const auto as_float = [&](const Dim& dim) { return convert(builder.value_of(dim), Base::F32); };

  const codegen::HalfTileShape shape{size, size, true};
  const codegen::HalfTile identity(builder, shape,
                                   builder.shared({Base::U32, kLanes}, shape.size()), 0);
  const auto diagonal = [&](const Dim& row, const Dim& column) {
    return convert(builder.value_of(row) == builder.value_of(column), Base::F32);
  };
  identity.stage(thread, threads, identity.fetch(thread, threads, diagonal));
  builder.barrier();

  const auto numbered = [&](Form form) {
    return kernel::compose_matrix(
        form, [&](int element) { return as_float(thread * kElements + element + 1); });
  };
  const Expr zeros = builder.number({Base::F32, 1, Form::Sum}, 0);
  const std::array matrices{
      multiply_matrices(numbered(Form::Left), identity.load(Form::Right, 0, 0), zeros),
      multiply_matrices(identity.load(Form::Left, 0, 0), numbered(Form::Right), zeros),
      numbered(Form::Sum)};
  const auto shared = builder.shared({Base::F32, kLanes}, quads * static_cast<int>(kForms.size()));
  for (int i = 0; i < std::ssize(matrices); ++i) {
    builder.store_matrix(shared, i * quads, {size / kLanes}, matrices.at(i));
  }
  builder.barrier();
  const auto output = builder.storage(Base::F32, true);
  for (int first = 0; first < quads * std::ssize(matrices); first += threads) {
    builder.store(output, kernel::quad_lanes(thread + first), builder.load(shared, thread + first));
  }
  return builder.finish();
}

std::vector<float> run_probe(runtime::Runtime& runtime, size_t count) {
  const std::string code = render::spirv(probe_kernel(runtime.target()));
  const auto lock = runtime.lock();
  device::Device& device = runtime.device();
  const device::ProgramSource source{
      .name = "matrix_probe", .code = code, .writes = {true}, .uses_subgroups = true};
  const device::ProgramPtr program = device.compile({&source, 1}, {}).front();
  const auto numbers = std::make_shared<std::vector<float>>(count);
  const auto bytes = std::as_writable_bytes(std::span(*numbers));
  const device::BufferPtr buffer =
      device.allocate(std::ssize(bytes), device::kStorage, device::Hint::None);
  const device::Range range{buffer.get(), 0, std::ssize(bytes)};
  device.submit(device.record({device::Dispatch{device.bind(program, {&range, 1}), {1, 1, 1}}}));
  // After a failed read the numbers are zeros, which describe no layout.
  device.read(buffer, 0, bytes, [numbers](const std::optional<Error>& /*error*/) {});
  device.poll(true);
  device.trim();
  return *numbers;
}

/// The layout in which each position is held by the register of its number, if there is one.
std::optional<RegisterLayout> layout_of(std::span<const float> numbers) {
  RegisterLayout layout;
  const int bits = std::countr_zero(numbers.size());
  for (int bit = 0; bit < bits; ++bit) {
    const auto found = std::ranges::find(numbers, static_cast<float>((1 << bit) + 1));
    layout.bits.at(bit) = std::countr_zero(static_cast<size_t>(found - numbers.begin()));
  }
  for (size_t index = 0; index < numbers.size(); ++index) {
    size_t position = 0;
    for (int bit = 0; bit < bits; ++bit) position |= (index >> bit & 1) << layout.bits.at(bit);
    if (position >= numbers.size() || numbers[position] != static_cast<float>(index + 1)) return {};
  }
  return layout;
}

}  // namespace

void probe_matrix_registers(runtime::Runtime& runtime) {
  Target target = runtime.target();
  if (!target.matrix) return;
  const int size = target.matrix->rows;
  const auto count = static_cast<size_t>(size) * size;
  if (*target.matrix != MatrixShape{size, size, size} ||
      size * size != kElements * target.subgroup_size ||
      count > size_t{1} << RegisterLayout{}.bits.size()) {
    return;
  }
  const std::vector<float> numbers = run_probe(runtime, count * kForms.size());
  const auto layout = [&](size_t i) {
    return layout_of(std::span(numbers).subspan(i * count, count));
  };
  const auto [left, right, sums] = std::array{layout(0), layout(1), layout(2)};
  if (left && right && sums) target.matrix_registers = {*left, *right, *sums};
  runtime.set_target(target);
}

}  // namespace weft::engine
