// Scatter of single elements, within shared memory. A workgroup has a stretch of one batch's rows,
// and each thread a few of the batch's updates. In each round, every row takes the earliest of the
// updates that still wait for it, so they are applied in their order, whatever the threads' timing.
#include "graph/ops/scatter.h"
#include "base/math.h"
#include "compiler/codegen/launch.h"
#include "compiler/codegen/templates.h"

namespace weft::codegen {
namespace {

class ScatterEmitter {
 public:
  explicit ScatterEmitter(const Context& context)
      : context_(context),
        builder_(context.builder),
        node_(*context.anchor()),
        kernel_(selection::kernel_of<selection::ScatterKernel>(node_)),
        ids_(launch(builder_, kernel_.threads,
                    {node_.dim(0), ceil_div(node_.dim(1), kernel_.rows)})),
        values_(ElementMemory::shared(builder_, node_.dtype(), 1, kernel_.rows)),
        claims_(builder_.shared({Base::U32}, kernel_.rows)),
        last_busy_round_(builder_.shared({Base::U32}, 1)) {}

  void emit() const {
    const Expr unclaimed = builder_.literal({Base::U32}, UINT32_MAX);
    for_own_rows([&](const Dim& row, const Dims& at) {
      values_.store(row, context_.reader.read_or(node_.input(0), at, Scalar(0).to(node_.dtype())));
      builder_.store(claims_, row, unclaimed);
    });
    builder_.if_then(builder_.value_of(ids_.thread) == 0,
                     [&] { builder_.store(last_busy_round_, 0, unclaimed); });
    const std::vector<Update> updates = own_updates();
    builder_.barrier();
    builder_.rolled_loop(most_updates() + 1, [&](const Dim& round) { run_round(round, updates); });
    for_own_rows([&](const Dim& row, const Dims& at) {
      context_.writer.prepare_result(at, values_.load(row));
      context_.writer.flush();
    });
  }

 private:
  struct Update {
    Expr number;
    Dim row;  // Within the workgroup's.
    Element value;
    MemoryRef is_waiting;
  };

  int64_t most_updates() const {
    return round_up(node_.input(1)->dim(1).bounds().max, int64_t{kernel_.threads});
  }
  Dim first_row() const { return ids_.group[1] * kernel_.rows; }

  void for_own_rows(const std::function<void(const Dim& row, const Dims& at)>& visit) const {
    for_each_step(builder_, kernel_.rows / kernel_.threads, 1, [&](const Dim& step) {
      const Dim row = step * kernel_.threads + ids_.thread;
      visit(row, {ids_.group[0], first_row() + row, 0});
    });
  }

  std::vector<Update> own_updates() const {
    std::vector<Update> updates;
    for (int64_t first = 0; first < most_updates(); first += kernel_.threads) {
      const Dim number = ids_.thread + first;
      const Element target = context_.reader.read_or(node_.input(1), {ids_.group[0], number},
                                                     Scalar(-1).to(DType::I32));
      const Expr row = bitcast(target.value, Base::U32) - builder_.value_of(first_row());
      updates.push_back({builder_.value_of(number),
                         builder_.bind(min(row, kernel_.rows - 1), kernel_.rows),
                         context_.reader.read_or(node_.input(2), {ids_.group[0], number, 0},
                                                 Scalar(0).to(node_.dtype())),
                         builder_.variable(row < kernel_.rows)});
    }
    return updates;
  }

  void run_round(const Dim& round, const std::vector<Update>& updates) const {
    // Later rounds make lower claims, so none has to be withdrawn.
    const Expr base = builder_.value_of((most_updates() - round) * most_updates());
    for (const Update& update : updates) {
      builder_.if_then(builder_.load(update.is_waiting), [&] {
        builder_.atomic(kernel::Statement::Kind::AtomicMin, claims_, update.row,
                        base + update.number);
        builder_.store(last_busy_round_, 0, builder_.value_of(round));
      });
    }
    builder_.break_if(builder_.uniform_load(last_busy_round_, 0) != builder_.value_of(round));
    const ir::Op combiner = node_.attributes().combiner;
    for (const Update& update : updates) {
      const Expr has_won = builder_.load(claims_, update.row) == base + update.number;
      builder_.if_then(has_won, [&] {
        values_.store(update.row, combiner == ops::kReplace
                                      ? update.value
                                      : compute(combiner, values_.load(update.row), update.value));
        builder_.assign(update.is_waiting, builder_.boolean(false));
      });
    }
    builder_.barrier();
  }

  const Context& context_;
  Builder& builder_;
  const ir::Node& node_;
  selection::ScatterKernel kernel_;
  Launch ids_;
  ElementMemory values_;
  MemoryRef claims_;
  MemoryRef last_busy_round_;
};

}  // namespace

std::string emit_scatter(const Context& context) {
  ScatterEmitter(context).emit();
  return "scatter";
}

}  // namespace weft::codegen
