#include "compiler/codegen/half_tile.h"

#include "compiler/kernel/halves.h"

namespace weft::codegen {

Expr pack_octet(const Expr& first, const Expr& second) {
  return kernel::compose_lanes([&](int i) {
    const Expr& quad = i < 2 ? first : second;
    return kernel::pack_halves(quad[i % 2 * 2], quad[i % 2 * 2 + 1]);
  });
}

/// Eight threads store at a time. If they fill several short lines, they take lines
/// `line_vectors()` apart, which fall on different banks.
Dim HalfTile::line_at(const Dim& turn) const {
  constexpr int kAtOnce = 8;
  const int apart = shape_.line_vectors();
  if (kAtOnce % apart != 0) return turn;
  const int together = kAtOnce / apart;
  return turn / kAtOnce * kAtOnce + turn % together * apart + turn % kAtOnce / together;
}

std::vector<Expr> HalfTile::fetch_vectors(const Dim& thread, int threads,
                                          const VectorSource& source) const {
  std::vector<Expr> fetched;
  for (int first = 0; first < vectors(); first += threads) {
    // Threads without a vector fetch one all the same: a branch would wait for its loads.
    const Dim vector = (thread + first) % vectors();
    fetched.push_back(
        source(line_at(vector / shape_.line_vectors()), vector % shape_.line_vectors()));
  }
  return fetched;
}

std::vector<Expr> HalfTile::fetch(const Dim& thread, int threads, const Source& source) const {
  return fetch_vectors(thread, threads, [&](const Dim& line, const Dim& vector) {
    const auto quad = [&](int half) {
      const Dim along = vector * kOctet + quad_lanes(half);
      return shape_.along_depth ? source(line, along) : source(along, line);
    };
    const Expr low = quad(0);
    return pack_octet(low, quad(1));
  });
}

void HalfTile::stage(const Dim& thread, int threads, const std::vector<Expr>& fetched) const {
  for (int i = 0; i < std::ssize(fetched); ++i) {
    const Dim vector = (thread + i * threads) % vectors();
    builder_.if_then(builder_.within(thread + i * threads, vectors()), [&] {
      builder_.store(memory_,
                     slot(line_at(vector / shape_.line_vectors()), vector % shape_.line_vectors()),
                     fetched[i]);
    });
  }
}

void HalfTile::store(const Dim& line, const Dim& octet, const Expr& first,
                     const Expr& second) const {
  builder_.store(memory_, slot(line, octet), pack_octet(first, second));
}

Expr HalfTile::load(Form form, const Dim& across, const Dim& depth, Base base) const {
  const Dim start =
      shape_.along_depth ? slot(across, depth / kOctet) : slot(depth, across / kOctet);
  return builder_.load_matrix({base, 1, form}, memory_, start,
                              {shape_.pitch(), shape_.along_depth == (form == Form::Right)});
}

MatrixSums::MatrixSums(Builder& builder, int rows, int columns, Base base)
    : builder_(builder),
      unit_(builder.target().matrix.value()),
      row_blocks_(rows / unit_.rows),
      columns_(columns / unit_.columns),
      variables_(builder,
                 std::vector(row_blocks_ * columns_, builder.number({base, 1, Form::Sum}, 0))) {
  if (base == Base::I32) unit_.depth = builder.target().byte_matrix.value().depth / 2;
}

void MatrixSums::multiply_add(const Operand& left, const Operand& right, int depth) const {
  std::vector<Expr> sums = variables_.get();
  for (int step = 0; step < depth; step += unit_.depth) {
    std::vector<Expr> rights;
    rights.reserve(columns_);
    for (int j = 0; j < columns_; ++j) rights.push_back(right(j * unit_.columns, step));
    for (int i = 0; i < row_blocks_; ++i) {
      const Expr row_block = left(i * unit_.rows, step);
      for (int j = 0; j < columns_; ++j) {
        Expr& sum = sums[i * columns_ + j];
        sum = kernel::multiply_matrices(row_block, rights[j], sum);
      }
    }
  }
  variables_.set(sums);
}

void MatrixSums::scale(int row_block, const Expr& factors) const {
  for (int j = 0; j < columns_; ++j) {
    builder_.assign(variables_[row_block * columns_ + j], get(row_block, j) * factors);
  }
}

void MatrixSums::store_row_block(int row_block, MemoryRef memory, const Dim& base, int pitch,
                                 int first_column, int columns) const {
  for (int column = 0; column < columns; column += unit_.columns) {
    const int matrix = row_block * columns_ + (first_column + column) / unit_.columns;
    builder_.store_matrix(memory, base + column / kLanes, {pitch},
                          builder_.load(variables_[matrix]));
  }
}

}  // namespace weft::codegen
