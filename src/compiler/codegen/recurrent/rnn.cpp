// A recurrent layer. A cluster of threads multiplies one unit's rows of weights by the last state,
// and then runs the unit's cell. Workgroups cannot wait for each other, so the loop over the steps
// is inside the kernel only if one workgroup holds the whole layer; otherwise the kernel is one
// step.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/reduce/cluster.h"
#include "compiler/codegen/templates.h"
#include "compiler/codegen/tile.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/recurrent.h"

namespace weft::codegen {
namespace {

class RnnEmitter {
 public:
  explicit RnnEmitter(const Context& context)
      : context_(context),
        builder_(context.builder),
        node_(context.anchor()),
        kernel_(selection::kernel_of<selection::RnnKernel>(*node_)),
        gates_(static_cast<int>(node_->input(1)->dim(1).offset())),
        units_(node_->dim(-1)),
        grid_{node_->dim(1), ceil_div(node_->dim(2), kernel_.sequences),
              ceil_div(units_, kernel_.units)},
        ids_(launch(builder_, threads(), grid_)),
        cluster_(builder_, ids_.thread, kernel_.threads_per_unit, kernel_.units, false),
        wanted_unit_(ids_.group[2] * kernel_.units + cluster_.index()),
        unit_(builder_.clamp(wanted_unit_, units_)) {}

  /// The weights and the states stay in registers, and the first state is shared.
  void emit_all_steps() const {
    const int turns = static_cast<int>(turn_count().offset());
    const int length = turns * kernel_.threads_per_unit * kLanes;
    const MemoryRef shared = builder_.shared({Base::F32}, 2 * length);
    for (int first = 0; first < 2 * length; first += threads()) {
      const Dim slot = builder_.clamp(ids_.thread + first, 2 * length);
      const Dims at{layer(), sequence(0), 0, slot};
      builder_.store(shared, slot, context_.reader.read_or(initial(), at, 0.0F).value);
    }
    // The reader keeps what is read here for the loop.
    for (int i = 0; i < turns * gates_; ++i) read_weights(i % gates_, i / gates_);
    const Variables states(builder_, read_states(initial(), {layer(), sequence(0)}));
    builder_.barrier();
    builder_.loop(node_->dim(0), [&](const Dim& step) {
      const std::vector<Expr> operands = read_operands(step, sequence(0));
      const Variables sums = zero_sums();
      accumulate(sums, turns, [&](int /*sequence*/, const Dim& units) {
        return kernel::compose_lanes([&](int i) {
          return builder_.load(shared, step % 2 * length + kernel::at_lane(units, i));
        });
      });
      const std::vector<Expr> next = run_cell(products(sums, 0), states.get(), operands);
      states.set(next);
      builder_.if_then(is_writer(0), [&] {
        builder_.store(shared, (step + 1) % 2 * length + unit_, next.front());
        write(step, sequence(0), next);
      });
      builder_.barrier();
    });
  }

  /// The states come from the last step's results. Each of a cluster's first threads runs the cell
  /// of one sequence.
  void emit_one_step() const {
    const Dim step =
        context_.repeat(node_->dim(0), flatten(ids_.group, grid_) * threads() + ids_.thread,
                        product(grid_) * threads());
    const Dim own = cluster_.member() % kernel_.sequences;
    const std::vector<Expr> operands = read_operands(step, sequence(own));
    const Variables sums = zero_sums();
    const Variables states(builder_, std::vector(state_count(), builder_.number({Base::F32}, 0)));
    const auto recall = [&](const ir::Value& source, const Dims& start) {
      const auto at = [&](const Dims& rest) { return ops::joined(start, rest); };
      states.set(read_states(source, at({sequence(own)})));
      accumulate(sums, kLanes, [&](int i, const Dim& units) {
        return context_.reader.read_or(source, at({sequence(i), 0, units}), 0.0F).value;
      });
    };
    const Expr is_first = builder_.value_of(step) == 0;
    builder_.if_then(is_first, [&] { recall(initial(), {layer()}); });
    builder_.if_then(~is_first,
                     [&] { recall(node_, {builder_.clamp(step - 1, node_->dim(0)), layer()}); });
    Expr own_products = products(sums, 0);
    for (int i = 1; i < kernel_.sequences; ++i) {
      own_products = select(builder_.value_of(own) == i, products(sums, i), own_products);
    }
    const std::vector<Expr> next = run_cell(own_products, states.get(), operands);
    builder_.if_then(is_writer(own), [&] { write(step, sequence(own), next); });
  }

 private:
  int threads() const { return kernel_.units * kernel_.threads_per_unit; }
  size_t state_count() const { return node_->property<ops::RnnCell>().next.size(); }
  const ir::Value& initial() const { return node_->input(2); }
  const Dim& layer() const { return ids_.group[0]; }
  Dim wanted_sequence(const Dim& i) const { return ids_.group[1] * kernel_.sequences + i; }
  Dim sequence(const Dim& i) const { return builder_.clamp(wanted_sequence(i), node_->dim(2)); }

  Expr is_writer(const Dim& i) const {
    return builder_.within(cluster_.member(), kernel_.sequences) &
           builder_.within(wanted_sequence(i), node_->dim(2)) &
           builder_.within(wanted_unit_, units_);
  }

  /// A cluster covers a row of weights in turns, a vector for each thread in each.
  Dim turn_count() const { return ceil_div(units_, kernel_.threads_per_unit * kLanes); }
  Dim units_at(const Dim& turn) const {
    return quad_lanes(turn * kernel_.threads_per_unit + cluster_.member());
  }

  Expr read_weights(int gate, const Dim& turn) const {
    const Dims at{layer(), gate, unit_, units_at(turn)};
    return context_.reader.read_or(node_->input(1), at, 0.0F).value;
  }

  /// This unit's element in each row of the matrix of `source` at `at`.
  std::vector<Expr> read_states(const ir::Value& source, const Dims& at) const {
    std::vector<Expr> elements(source->dim(-2).offset());
    for (int row = 0; row < std::ssize(elements); ++row) {
      elements[row] = context_.reader.read(source, with_matrix(at, row, unit_)).value;
    }
    return elements;
  }

  std::vector<Expr> read_operands(const Dim& step, const Dim& sequence) const {
    return read_states(node_->input(0), {step, layer(), sequence});
  }

  /// For each sequence, a vector with a lane for each gate.
  Variables zero_sums() const {
    return {builder_, std::vector(kernel_.sequences, builder_.number({Base::F32, kLanes}, 0))};
  }

  void accumulate(const Variables& sums, int unroll,
                  const std::function<Expr(int sequence, const Dim& units)>& state) const {
    for_each_step(builder_, turn_count(), unroll, [&](const Dim& turn) {
      for (int i = 0; i < kernel_.sequences; ++i) {
        const Expr last = state(i, units_at(turn));
        const Expr before = builder_.load(sums[i]);
        builder_.assign(sums[i], kernel::compose_lanes([&](int gate) {
                          Expr sum = before[gate];
                          for (int k = 0; gate < gates_ && k < kLanes; ++k) {
                            sum = fma(read_weights(gate, turn)[k], last[k], sum);
                          }
                          return sum;
                        }));
      }
    });
  }

  Expr products(const Variables& sums, int sequence) const {
    return cluster_.reduce(ir::Op::Add, {DType::F32, builder_.load(sums[sequence])}, kLanes).value;
  }

  std::vector<Expr> run_cell(const Expr& products, const std::vector<Expr>& states,
                             const std::vector<Expr>& operands) const {
    Reader reader = context_.reader.for_subgraph();
    ir::Values leaves;
    const auto define = [&](const Expr& value) {
      leaves.push_back(ir::input(std::ssize(leaves), DType::F32, {}));
      reader.define(leaves.back(), {DType::F32, value});
    };
    for (int gate = 0; gate < ops::RnnCell::kMaxGates; ++gate) define(products[gate]);
    std::ranges::for_each(states, define);
    std::ranges::for_each(operands, define);
    std::vector<Expr> next;
    for (const ir::Value& state : node_->property<ops::RnnCell>().next) {
      next.push_back(reader.read(state, {}).value);
    }
    return next;
  }

  void write(const Dim& step, const Dim& sequence, const std::vector<Expr>& states) const {
    for (int i = 0; i < std::ssize(states); ++i) {
      context_.writer.write_at({step, layer(), sequence, i, unit_}, {DType::F32, states[i]});
    }
  }

  const Context& context_;
  Builder& builder_;
  const ir::Value& node_;
  selection::RnnKernel kernel_;
  int gates_;
  Dim units_;
  Dims grid_;
  Launch ids_;
  Cluster cluster_;
  Dim wanted_unit_;
  Dim unit_;  // Threads past the last unit repeat it, so that they reach the barriers.
};

}  // namespace

std::string emit_rnn(const Context& context) {
  const RnnEmitter emitter(context);
  if (selection::kernel_of<selection::RnnKernel>(*context.anchor()).takes_all_steps) {
    emitter.emit_all_steps();
    return "rnn";
  }
  emitter.emit_one_step();
  return "rnn_step";
}

}  // namespace weft::codegen
