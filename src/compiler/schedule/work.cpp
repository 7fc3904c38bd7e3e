#include "compiler/schedule/work.h"

#include <ranges>

#include "compiler/schedule/fusion.h"
#include "graph/ops/byte_matmul.h"

namespace weft::schedule {

Dim count_flops(const Item& item) {
  Dim flops;
  for (const Value& node : item.nodes) {
    const Dim count = node->element_count();
    if (ir::is_elementwise(node->op()) || node->op() == Op::Scan) {
      flops = flops + count;
    } else if (node->op() == Op::Recurrence) {
      flops = flops + count * 2;
    } else if (node->op() == Op::Reduce) {
      flops = flops + node->input()->element_count();
    } else if (node->op() == Op::MatMul) {
      flops = flops + count * node->input()->dim(-1) * (ops::multiplies_bytes(*node) ? 8 : 2);
    } else if (node->op() == Op::Rnn) {
      flops = flops + node->dim(0) * node->dim(2) * node->input(1)->element_count() * 2;
    } else if (node->op() == Op::DeltaRule) {
      flops = flops + node->input(1)->dim(1) * node->input(0)->element_count() *
                          (node->input(1)->dim(2) * 2 + 5);
    } else if (node->op() == Op::Attention) {
      const Value& scores = node->input(3);
      flops = flops + scores->element_count() * (node->input()->dim(-1) + node->dim(-1)) * 2;
    }
  }
  return flops;
}

Dim count_bytes(const Item& item, const Layouts& layouts) {
  ir::NodeMap<Dim> touched;
  const auto touch = [&](const Value& node, const Dim& elements) {
    Dim& known = touched[node.get()];
    const Dim all = node->element_count();
    known = known.typical() + elements.typical() < all.typical() ? known + elements : all;
  };
  Dim bytes;
  const auto count = [&](const Value& node) {
    bytes = bytes + touched[node.get()] * stored_size_of(layouts.stored_type(*node));
  };
  const bool updates = item.kind == Kind::Update;
  for (const Write& write : item.outputs) {
    touch(write.value, updates ? product(item.domain) : write.value->element_count());
    count(write.value);
  }
  for (const Value& node : std::views::reverse(item.nodes)) {
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      const Value& input = node->input(i);
      if ((node->op() == Op::Update && i == 0) || is_seldom_read(*node, i)) continue;
      touch(input, needs_template(*node) ? input->element_count() : touched[node.get()]);
    }
  }
  for (const Value& input : item.inputs) count(input);
  return bytes;
}

Dim estimate_work(const Item& item, const Layouts& layouts) {
  constexpr int kFlopsPerByte = 16;
  constexpr int kFlopsPerDouble = 64;
  return count_flops(item) * (item.computes_doubles() ? kFlopsPerDouble : 1) +
         count_bytes(item, layouts) * kFlopsPerByte;
}

}  // namespace weft::schedule
