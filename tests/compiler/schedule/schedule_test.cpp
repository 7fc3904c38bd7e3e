#include "compiler/schedule/schedule.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "graph/ir/print.h"
#include "graph/ops/composites.h"
#include "support/arguments.h"
#include "support/errors.h"

namespace weft::schedule {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Schedule checked(const ir::Graph& graph, const Target& target = {}, bool fuse = true) {
  Schedule schedule = make_schedule(graph, target, fuse);
  verify(schedule, target);
  return schedule;
}

/// Each kernel's kind, and its number of outputs if there are several: "matmul reduce:2".
std::string outline(const Schedule& schedule) {
  return join(schedule.items, " ", [](const Item& item) {
    const size_t count = item.outputs.size();
    return std::string(name_of(item.kind)) + (count > 1 ? ":" + std::to_string(count) : "");
  });
}

class Scheduling : public ::testing::Test {
 protected:
  static Value transposed(const Value& x) { return swap_axes(x, -1, -2); }
  static Value row_sums(const Value& x) { return reduce(Op::Add, x, {-1}, true); }

  testing::Arguments arguments_;
  Value x_ = arguments_.input({256, 256});
  Value y_ = arguments_.input({256, 256});
};

TEST_F(Scheduling, Fuses) {
  const Value ids = arguments_.input({16}, DType::I64);
  const Value ragged = arguments_.input({Dim::size("n", {2, 512}), Dim::size("m", {2, 512})});
  const Value product = matmul(x_, y_);
  const Value centred = sub(x_, mean(x_, {-1}, true));
  const Value powers = exp(sub(ragged, reduce(Op::Max, ragged, {-1}, true)));
  const Value views =
      ir::pad(narrow(ir::reshape(transposed(x_), {64, 1024}), 1, 9, 64, 3), {1, 1}, {0, 2}, 0);
  const std::vector<std::pair<Values, std::string>> cases{
      {{x_}, ""},
      {{ir::reshape(x_, {65536})}, ""},
      {{transposed(x_)}, "map"},
      {{exp(views)}, "map"},
      {{relu(add(mul(x_, y_), narrow(x_, 0, 3, 1)))}, "map"},
      {{ir::concat({exp(x_), ir::gather(y_, ids, 0)}, 0)}, "map"},
      {{exp(add(x_, y_)), relu(add(x_, y_))}, "map:2"},
      {{sqrt(row_sums(mul(x_, transposed(y_))))}, "reduce"},
      {{row_sums(x_), reduce(Op::Max, x_, {-1}, true)}, "reduce:2"},
      {{row_sums(exp(x_)), exp(x_)}, "reduce:2"},
      {{div(powers, row_sums(powers))}, "reduce"},
      {{div(centred, sqrt(mean(mul(centred, centred), {-1}, true)))}, "reduce"},
      {{reduce(Op::Max, row_sums(x_), {0}, true)}, "reduce reduce"},
      {{sub(x_, transposed(row_sums(x_)))}, "reduce map"},
      {{exp(ir::scan(Op::Add, mul(x_, 2), 1))}, "scan"},
      {{gelu(add(matmul(mul(x_, 2), transposed(y_)), x_))}, "matmul"},
      {{transposed(relu(product))}, "matmul"},
      {{product, relu(product)}, "matmul:2"},
      {{add(product, matmul(y_, x_))}, "matmul matmul"},
      {{add(product, transposed(product))}, "matmul map"},
      {{row_sums(relu(product))}, "matmul reduce"},
      {{relu(ir::materialise(exp(x_)))}, "map map"},
      {{relu(ir::materialise(x_))}, "map"},
  };
  for (const auto& [outputs, expected] : cases) {
    EXPECT_EQ(outline(checked({outputs})), expected) << ir::to_string({outputs});
  }
}

TEST_F(Scheduling, WithoutFusionOnlyViewsAreFree) {
  EXPECT_EQ(outline(checked({{exp(row_sums(relu(transposed(x_))))}}, {}, false)), "map reduce map");
}

TEST_F(Scheduling, StoresWhatIsCostlyToRepeat) {
  const Value wide = arguments_.input({4096, 4096});
  EXPECT_EQ(outline(checked({{matmul(gelu(wide), wide)}})), "map matmul");
}

TEST_F(Scheduling, ItemsExposeTheirParts) {
  const Value product = matmul(x_, y_);
  ir::Graph graph{{relu(product)}};
  graph.sources.attribute(product, {"dense"});
  graph.sources.attribute(graph.outputs[0], {"activation"});
  const Schedule schedule = checked(graph);
  const Item& item = schedule.items.at(0);
  EXPECT_TRUE(item.anchors == Values{product});
  EXPECT_TRUE(item.inputs == (Values{x_, y_}));
  EXPECT_TRUE(item.outputs.at(0).value == graph.outputs[0]);
  EXPECT_THAT(item.sources, ElementsAre("dense", "activation"));
  EXPECT_EQ(to_string(schedule, graph), "matmul [256, 256]: reads %0, %1; writes %4\n");
}

TEST_F(Scheduling, AContiguousSliceIsASubBufferWhereItCanBeBound) {
  const Schedule rows = checked({{narrow(x_, 0, 3, 5)}});
  EXPECT_EQ(outline(rows), "");
  EXPECT_TRUE(rows.results[0].holder == x_);
  EXPECT_EQ(rows.results[0].offset, 3 * 256);

  const Value product = matmul(x_, y_);
  EXPECT_EQ(outline(checked({{narrow(product, 0, 0, 8), narrow(product, 0, 8, 8)}})), "matmul");
  EXPECT_EQ(outline(checked({{narrow(x_, 1, 64, 64)}})), "map");
  EXPECT_EQ(outline(checked({{narrow(x_, 0, 0, 5, 2)}})), "map");

  const Value shifted = narrow(ir::reshape(x_, {65536}), 0, 8, 100);
  EXPECT_EQ(outline(checked({{shifted}})), "map");
  EXPECT_EQ(outline(checked({{shifted}}, {.binding_alignment = 32})), "");
}

TEST_F(Scheduling, DonatesOnlyWhereAnOrderIsSafe) {
  const Value updated = add(x_, 1);
  const std::vector<std::pair<Values, size_t>> cases{
      {{updated}, 1},
      {{updated, matmul(x_, y_)}, 1},
      {{add(x_, matmul(y_, y_))}, 1},
      {{add(x_, transposed(x_))}, 0},
      {{matmul(x_, y_)}, 0},
      {{updated, x_}, 0},
      {{updated, matmul(updated, x_)}, 0},
      {{ir::cast(x_, DType::I32)}, 0},
  };
  for (const auto& [outputs, in_place] : cases) {
    const Schedule schedule = checked({.outputs = outputs, .donations = {{0, 0}}});
    EXPECT_EQ(schedule.overwrites.size(), in_place) << ir::to_string({outputs});
  }
  const ir::Graph read_later{.outputs = {updated, matmul(x_, y_)}, .donations = {{0, 0}}};
  EXPECT_EQ(outline(checked(read_later)), "matmul map");
  const ir::Graph swap{.outputs = {transposed(y_), transposed(x_)}, .donations = {{0, 0}, {1, 1}}};
  EXPECT_EQ(checked(swap).overwrites.size(), 1);
}

TEST_F(Scheduling, KeepsToTheBindingBudget) {
  Value sum = x_;
  Value after_product = matmul(x_, y_);
  Values fan_out;
  for (int i = 0; i < 20; ++i) {
    const Value term = arguments_.input({256, 256});
    sum = add(sum, term);
    after_product = add(after_product, term);
    fan_out.push_back(add(row_sums(x_), i));
  }
  EXPECT_EQ(outline(checked({{sum}})), "map map map map");
  EXPECT_EQ(outline(checked({{sum}}, {.max_storage_buffers = 32})), "map");
  EXPECT_EQ(outline(checked({{after_product}})), "matmul map map map");
  EXPECT_LE(checked({fan_out}).items.size(), 5);
}

TEST_F(Scheduling, ALongChainStoresOnlyWhatTheNextKernelReads) {
  Value chain = x_;
  for (int i = 0; i < 250; ++i) chain = exp(chain);
  EXPECT_EQ(outline(checked({{chain}})), "map map map");
}

TEST_F(Scheduling, TheVerifierRejectsBrokenSchedules) {
  const ir::Graph graph{.outputs = {add(x_, 1), row_sums(matmul(x_, y_))}, .donations = {{0, 0}}};
  const std::vector<std::pair<std::function<void(std::vector<Item>&)>, std::string>> cases{
      {[](auto& items) { items.erase(items.begin()); }, "read before it is written"},
      {[](auto& items) { std::swap(items[0], items[1]); }, "read after it is overwritten"},
      {[](auto& items) { items.push_back(items.back()); }, "written twice"},
      {[](auto& items) { items[0].outputs.clear(); }, "writes nothing"},
      {[](auto& items) { items[0].anchors.clear(); }, "needs a template is inlined"},
      {[](auto& items) { items[0].inputs.resize(9, items[0].inputs[0]); }, "too many buffers"},
  };
  for (const auto& [damage, message] : cases) {
    Schedule schedule = checked(graph);
    ASSERT_EQ(outline(schedule), "matmul map reduce");
    damage(schedule.items);
    EXPECT_THAT(testing::error_of([&] { verify(schedule, {}); }), HasSubstr(message));
  }
}

}  // namespace
}  // namespace weft::schedule
