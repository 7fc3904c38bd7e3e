#include "compiler/codegen/tile.h"

#include "base/os/platform.h"

namespace weft::codegen {
namespace {

Expr multiply_add_lanes(const Expr& factor, const Expr& vector, const Expr& sums) {
  if (kIsBrowser || sums.type().base == Base::F32) return fma(factor, vector, sums);
  return kernel::compose_lanes([&](int i) { return sums[i] + dot_bytes(factor, vector[i]); });
}

}  // namespace

Expr Fragment::vector(int index) {
  Expr& known = vectors_.at(index);
  if (!known) known = load_(index);
  return known;
}

Expr Fragment::step(int depth) {
  if (!along_depth_) return vector(depth);
  return kernel::compose_lanes([&](int across) { return vector(across)[depth]; });
}

Tile::Tile(Builder& builder, TileShape shape, MemoryRef memory, Dim base, Dim thread, int threads)
    : builder_(builder),
      shape_(shape),
      memory_(memory),
      base_(std::move(base)),
      thread_(std::move(thread)),
      threads_(threads) {}

/// The shared memory index of the vector that starts at these coordinates.
Dim Tile::slot(const Dim& across, const Dim& depth) const {
  const int quads = shape_.width / kLanes;
  if (!shape_.kept_along_depth) {
    return base_ + recombine(depth * quads + across / kLanes) + depth / kLanes * shape_.skew();
  }
  // Neighbouring threads read the same row of neighbouring quads, so those rows lie together.
  const Dim row = across % kLanes * quads + across / kLanes;
  return base_ + row * shape_.pitch() + depth / kLanes;
}

std::vector<Tile::Unit> Tile::units() const {
  const int across_step = !shape_.read_along_depth || transposes() ? kLanes : 1;
  const int depth_step = shape_.read_along_depth || transposes() ? kLanes : 1;
  const int across_count = shape_.width / across_step;
  const int depth_count = shape_.depth / depth_step;
  const int count = across_count * depth_count;
  std::vector<Unit> units;
  for (int first = 0; first < count; first += threads_) {
    // Threads without a unit fetch one all the same: a branch would wait for its loads.
    const Dim unit = (thread_ + first) % count;
    const Dim across = shape_.read_along_depth ? unit / depth_count : unit % across_count;
    const Dim depth = shape_.read_along_depth ? unit % depth_count : unit / across_count;
    units.push_back(
        {across * across_step, depth * depth_step, builder_.within(thread_ + first, count)});
  }
  return units;
}

std::vector<Expr> Tile::fetch(const Source& source) const {
  std::vector<Expr> fetched;
  for (const Unit& unit : units()) {
    for (int i = 0; i < (transposes() ? kLanes : 1); ++i) {
      const Expr vector = shape_.read_along_depth
                              ? source(unit.across + i, unit.depth + kernel::lane())
                              : source(unit.across + kernel::lane(), unit.depth + i);
      fetched.push_back(splat(vector, kLanes));
    }
  }
  return fetched;
}

void Tile::stage(const std::vector<Expr>& fetched) const {
  auto next = fetched.begin();
  for (const Unit& unit : units()) {
    builder_.if_then(unit.exists, [&] {
      if (!transposes()) builder_.store(memory_, slot(unit.across, unit.depth), *next);
      for (int i = 0; transposes() && i < kLanes; ++i) {
        builder_.store(memory_,
                       shape_.kept_along_depth ? slot(unit.across + i, unit.depth)
                                               : slot(unit.across, unit.depth + i),
                       kernel::compose_lanes([&](int j) { return next[j][i]; }));
      }
    });
    next += transposes() ? kLanes : 1;
  }
}

void Tile::store(const Dim& across, const Dim& depth_quad, const Expr& vector) const {
  builder_.store(memory_, slot(across, depth_quad * kLanes), vector);
}

Fragment Tile::fragment(const Dim& across_quad, const Dim& depth_quad) const {
  const auto load = [this, across = across_quad * kLanes, depth = depth_quad * kLanes](int i) {
    return builder_.load(
        memory_, shape_.kept_along_depth ? slot(across + i, depth) : slot(across, depth + i));
  };
  return {load, shape_.kept_along_depth};
}

Variables::Variables(Builder& builder, const std::vector<Expr>& initial) : builder_(builder) {
  for (const Expr& value : initial) variables_.push_back(builder.variable(value));
}

std::vector<Expr> Variables::get() const {
  std::vector<Expr> values;
  for (const MemoryRef variable : variables_) values.push_back(builder_.load(variable));
  return values;
}

void Variables::set(const std::vector<Expr>& values) const {
  for (size_t i = 0; i < values.size(); ++i) builder_.assign(variables_[i], values[i]);
}

Accumulators::Accumulators(Builder& builder, int row_quads, int column_quads, Base base)
    : builder_(builder),
      rows_(row_quads * kLanes),
      columns_(column_quads),
      variables_(builder, std::vector(rows_ * columns_, builder.number({base, kLanes}, 0))) {}

Expr Accumulators::get(int row, int column) const {
  return builder_.load(variables_[row * columns_ + column]);
}

void Accumulators::set(int row, int column, const Expr& value) const {
  builder_.assign(variables_[row * columns_ + column], value);
}

void Accumulators::multiply_add(const Operand& left, const Operand& right, int depth_quads) const {
  std::vector<Expr> sums = variables_.get();
  for (int depth_quad = 0; depth_quad < depth_quads; ++depth_quad) {
    const auto fragments = [&](const Operand& operand, int count) {
      std::vector<Fragment> all;
      all.reserve(count);
      for (int quad = 0; quad < count; ++quad) all.push_back(operand(quad, depth_quad));
      return all;
    };
    std::vector<Fragment> a = fragments(left, rows_ / kLanes);
    std::vector<Fragment> b = fragments(right, columns_);
    for (int step = 0; step < kLanes; ++step) {
      for (int i = 0; i < rows_ * columns_; ++i) {
        const int row = i / columns_;
        const Expr factor = a[row / kLanes].step(step)[row % kLanes];
        sums[i] = multiply_add_lanes(factor, b[i % columns_].step(step), sums[i]);
      }
    }
  }
  variables_.set(sums);
}

std::pair<Dim, Dim> thread_position(const Dim& thread, int rows, int columns) {
  if (rows % 2 != 0) return {thread / columns, thread % columns};
  return {thread / (2 * columns) * 2 + thread % 2, thread / 2 % columns};
}

}  // namespace weft::codegen
