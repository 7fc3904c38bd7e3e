// Flash attention on tensor cores whose register layouts are known. Each thread computes the
// softmax of the scores that it holds, and its weights are the next product's operand as they lie.
#include <limits>

#include "compiler/codegen/attention/matrix_tiles.h"
#include "compiler/select/matrix_axis.h"

namespace weft::codegen {
namespace {

using selection::index_of;
using selection::MatrixAxis;

class RegisterSoftmaxEmitter {
 public:
  RegisterSoftmaxEmitter(const Context& context, const MatrixAttentionTiles& tiles)
      : builder_(context.builder),
        target_(builder_.target()),
        tiles_(tiles),
        size_(tiles.block_rows()),
        group_(context, tiles),
        layouts_(target_.matrix_registers.value()),
        queries_(target_, layouts_.sums, MatrixAxis::Side::Rows),
        keys_(selection::keys_of_scores(target_, layouts_.sums)),
        own_queries_(queries_.offsets(tiles.row_blocks)),
        own_keys_(keys_.offsets(tiles.keys.width / size_)),
        maxima_(builder_, for_each_row(std::numeric_limits<float>::lowest())),
        totals_(builder_, for_each_row(0)) {}

  void emit() const {
    const MatrixSums results(builder_, tiles_.row_blocks * size_, tiles_.values.width);
    const MatrixAxis left_queries(target_, layouts_.left, MatrixAxis::Side::Rows);
    const MatrixAxis left_keys = selection::keys_of_scores(target_, layouts_.left);
    const auto attend = [&](const Dim& first_key, const MatrixSums& products) {
      std::vector<Expr> quads = group_.scores(first_key, own_quads(first_key, products));
      const std::vector<Expr> factors = update_softmax(quads);
      for (int i = 0; i < tiles_.row_blocks; ++i) results.scale(i, along_rows(i, factors));
      group_.add_values(results, [&](int query, int key) {
        return kernel::compose_matrix(Form::Left, [&](int element) {
          const int place = place_of(left_queries.of_element(query / size_, element),
                                     left_keys.of_element(key / size_, element));
          return quads[place / kLanes][place % kLanes];
        });
      });
    };
    group_.for_each_product([&](const Dim& column) { return keys_.renumbered(column); }, attend);

    const MemoryRef totals = builder_.shared({Base::F32}, tiles_.queries.width);
    for (size_t row = 0; row < own_queries_.size(); ++row) {
      const Expr total = reduce_row(kernel::operator+, builder_.load(totals_[row]));
      builder_.if_then(builder_.within(keys_.of_thread(group_.member()), 1),
                       [&] { builder_.store(totals, query(row), total); });
    }
    group_.write(results, [&](const Dim& query, const Expr& sums) {
      return group_.average(sums, builder_.load(totals, query));
    });
  }

 private:
  std::vector<Expr> for_each_row(float value) const {
    return {own_queries_.size(), builder_.number({Base::F32}, value)};
  }

  Dim query(size_t row) const {
    return group_.first_own_query() + queries_.of_thread(group_.member()) + own_queries_[row];
  }

  /// The row-major position of a score among this thread's.
  int place_of(int query, int key) const {
    return index_of(own_queries_, query) * static_cast<int>(own_keys_.size()) +
           index_of(own_keys_, key);
  }

  std::vector<AttentionWorkgroup::Quad> own_quads(const Dim& first_key,
                                                  const MatrixSums& products) const {
    std::vector<Expr> elements(own_queries_.size() * own_keys_.size());
    for (int i = 0; i < tiles_.row_blocks; ++i) {
      for (int j = 0; j < tiles_.keys.width / size_; ++j) {
        const Expr matrix = products.get(i, j);
        for (int element = 0; element < kOctet; ++element) {
          elements[place_of(queries_.of_element(i, element), keys_.of_element(j, element))] =
              kernel::matrix_element(matrix, element);
        }
      }
    }
    std::vector<AttentionWorkgroup::Quad> quads;
    for (size_t place = 0; place < elements.size(); place += kLanes) {
      quads.push_back(
          {query(place / own_keys_.size()),
           first_key + keys_.of_thread(group_.member()) + own_keys_[place % own_keys_.size()],
           kernel::compose_lanes([&](int i) { return elements[place + i]; })});
    }
    return quads;
  }

  Expr reduce_row(Combiner combine, Expr own) const {
    for (const int mask : keys_.thread_masks()) own = combine(own, kernel::shuffle_xor(own, mask));
    return own;
  }

  /// Online softmax: turns the scores into weights, and returns each row's rescale factor.
  std::vector<Expr> update_softmax(std::vector<Expr>& quads) const {
    const size_t row_quads = own_keys_.size() / kLanes;
    std::vector<Expr> factors;
    for (size_t row = 0; row < own_queries_.size(); ++row) {
      const std::span own = std::span(quads).subspan(row * row_quads, row_quads);
      const Expr before = builder_.load(maxima_[row]);
      const Expr highest = max(before, reduce_row(kernel::max, reduce_quads(kernel::max, own)));
      for (Expr& quad : own) quad = group_.weight(quad, highest);
      factors.push_back(group_.weight(before, highest));
      builder_.assign(maxima_[row], highest);
      builder_.assign(totals_[row], fma(builder_.load(totals_[row]), factors.back(),
                                        reduce_quads(kernel::operator+, own)));
    }
    return factors;
  }

  /// A matrix with the value of each row of a row block in all its columns.
  Expr along_rows(int row_block, const std::vector<Expr>& values) const {
    return kernel::compose_matrix(Form::Sum, [&](int element) {
      return values[index_of(own_queries_, queries_.of_element(row_block, element))];
    });
  }

  Builder& builder_;
  const Target& target_;
  MatrixAttentionTiles tiles_;
  int size_;  // Of a matrix, along either axis.
  MatrixAttentionWorkgroup group_;
  MatrixRegisters layouts_;
  MatrixAxis queries_;
  MatrixAxis keys_;
  // Where this thread's scores lie in a block, from its first.
  std::vector<int> own_queries_;
  std::vector<int> own_keys_;
  // One for each of this thread's queries. The totals cover only this thread's keys.
  Variables maxima_;
  Variables totals_;
};

}  // namespace

void attend_in_registers(const Context& context, const MatrixAttentionTiles& tiles) {
  RegisterSoftmaxEmitter(context, tiles).emit();
}

}  // namespace weft::codegen
