#include "runtime/plans.h"

#include <fmt/core.h>

namespace weft::runtime {

int PlanBuilder::slot(plan::Slot::Kind kind, int64_t index) {
  plan_.slots.push_back({kind, index, {kind == plan::Slot::Kind::Fault ? Dim(4) : 4 * length_}});
  return static_cast<int>(plan_.slots.size()) - 1;
}

int PlanBuilder::add(int a, int b, int sum) {
  dispatch("add", {a, b, sum}, "b2[i] = b0[i] + b1[i];");
  return sum;
}

int PlanBuilder::increment(int in_place) {
  dispatch("increment", {in_place}, "b0[i] += 1.0;");
  return in_place;
}

void PlanBuilder::check_not_negative(int values) {
  plan_.faults = {"a value is negative"};
  plan_.fault_slot = slot(plan::Slot::Kind::Fault);
  dispatch("check", {values, *plan_.fault_slot}, "if b0[i] < 0.0 { b1[0] = 1u; }");
}

plan::Plan PlanBuilder::finish(int output) {
  plan_.outputs.push_back({output, 0, DType::F32, {length_}});
  plan_.live_bytes = {4 * length_, 8 * length_};
  return plan_;
}

// The last slot is the one that is written.
void PlanBuilder::dispatch(const std::string& name, const std::vector<int>& slots,
                           const std::string& statement) {
  plan::Program program{.name = name, .uniform_count = 1};
  plan::Dispatch dispatch{.program = static_cast<int>(plan_.programs.size()),
                          .uniforms = {length_},
                          .workgroups = {ceil_div(length_, 64), 1, 1},
                          .kind = "map",
                          .sources = {name + "_node"},
                          .flops = length_,
                          .bytes = length_ * 12};
  for (size_t i = 0; i < slots.size(); ++i) {
    const bool writes = i + 1 == slots.size();
    const bool is_fault = plan_.slots[slots[i]].kind == plan::Slot::Kind::Fault;
    dispatch.bindings.push_back({slots[i]});
    program.writes.push_back(writes);
    program.source += fmt::format("@group(0) @binding({0}) var<storage, {1}> b{0}: array<{2}>;\n",
                                  i, writes ? "read_write" : "read", is_fault ? "u32" : "f32");
    (writes ? dispatch.writes : dispatch.reads).push_back({slots[i], DType::F32, {length_}});
  }
  program.source += fmt::format(R"(
    @group(0) @binding({}) var<uniform> sizes: vec4<i32>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
      let i = i32(id.x);
      if i < sizes.x {{ {} }}
    }})",
                                slots.size(), statement);
  plan_.programs.push_back(std::move(program));
  plan_.dispatches.push_back(std::move(dispatch));
}

MemoryUsage RuntimeTest::usage(std::string_view label) {
  for (const MemoryUsage& row : runtime_->memory().usage()) {
    if (row.label == label) return row;
  }
  return {};
}

}  // namespace weft::runtime
