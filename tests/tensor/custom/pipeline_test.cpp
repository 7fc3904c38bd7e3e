#include <gmock/gmock.h>
#include <weft/kernel.h>
#include <weft/ops.h>

#include "support/errors.h"

namespace weft {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::Not;

// Its bindings have gaps, and are declared out of order.
constexpr const char* kAxpy = R"(struct Scale { by: f32, count: u32 }
@group(0) @binding(5) var<storage, read_write> y: array<f32>;
@group(0) @binding(0) var<uniform> scale: Scale;
/* /* nested */ @group(0) @binding(1) var<storage> hidden: array<f32>; */
@binding(2u) @group(0) var<storage> x: array<f32>;  // @binding(3) var<uniform> hidden: f32;

@compute @workgroup_size(2) fn axpy(@builtin(global_invocation_id) id: vec3u) {
  if (id.x < scale.count) { y[id.x] += scale.by * x[id.x]; }
}
@compute @workgroup_size(1) fn length() { y[0] = f32(arrayLength(&x)); y[1000000] = y[0]; }
)";

struct Scale {
  float by;
  uint32_t count;
};

class Pipelines : public ::testing::Test {
 protected:
  Device device = Device::open("webgpu", {.full_limits = false});
  Pipeline axpy{device, kAxpy, "axpy"};
  Buffer scale = Buffer::uniform(device, Scale{2, 3});
  Buffer x{device, std::vector<float>{1, 2, 3}};
  Buffer y{device, 3 * sizeof(float)};
};

TEST_F(Pipelines, RunInTheOrderOfTheCalls) {
  const Extent workgroups = workgroup_count({3}, {2});
  axpy.dispatch({scale, x, y}, workgroups);
  x.write(std::vector<float>{10}, 8);
  axpy.dispatch({scale, x, y}, workgroups);
  axpy.dispatch({scale, x, y}, {0});
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(4, 8, 26));

  float last = 0;
  y.read(std::as_writable_bytes(std::span(&last, 1)), 8);
  EXPECT_EQ(last, 26);
}

TEST_F(Pipelines, BindExactlyThePartThatIsGiven) {
  const Pipeline length(device, kAxpy, "length");
  const Buffer wide(device, 1000);
  for (const auto& [part, count] : std::vector<std::pair<BufferBinding, float>>{
           {wide, 250}, {{wide, 256}, 186}, {{wide, 512, 8}, 2}}) {
    length.dispatch({scale, part, y}, {});
    EXPECT_EQ(y.to_vector<float>()[0], count);
  }
}

TEST_F(Pipelines, CopyToAndFromTensors) {
  const Tensor tensor = Tensor(Shape{3}, std::vector<float>{1, 2, 3}, device) * 10;
  const Buffer copy(tensor);
  axpy.dispatch({scale, x, copy}, {2});
  const Tensor tail = copy.to_tensor({2, 1}, DType::F32, 4);
  copy.write(std::vector<float>{0, 0, 0});
  EXPECT_THAT((tail + 1).to_vector<float>(), ElementsAre(25, 37));
  EXPECT_THAT(tensor.to_vector<float>(), ElementsAre(10, 20, 30));
}

TEST_F(Pipelines, TakeBuffersFromThePoolAndClearThem) {
  const auto held = [&] {
    const std::vector<MemoryUsage> usage = device.memory().usage();
    return std::ranges::find(usage, "tensors", &MemoryUsage::label)->current_bytes;
  };
  const int64_t before = held();
  {
    const Buffer ones(device, std::vector<int32_t>(1024, 1));
    EXPECT_EQ(held(), before + 4096);
  }
  EXPECT_EQ(held(), before);
  EXPECT_THAT(Buffer(device, 4096).to_vector<int32_t>(), Each(0));
}

TEST_F(Pipelines, FoldGridsBeyondTheLimit) {
  EXPECT_EQ(workgroup_count({100, 17, 0}, {16, 16}), (Extent{7, 2, 0}));
  EXPECT_EQ(fold_workgroups(65535, device), (Extent{65535}));
  const Extent vast = fold_workgroups(int64_t{1} << 40, device);
  EXPECT_LE(std::max({vast.x, vast.y, vast.z}), 65535);
  EXPECT_GE(vast.x * vast.y * vast.z, int64_t{1} << 40);

  const Pipeline count(device, R"(@group(0) @binding(0) var<storage, read_write> n: atomic<u32>;
    @compute @workgroup_size(1)
    fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) all: vec3u) {
      if ((id.z * all.y + id.y) * all.x + id.x < 70001) { atomicAdd(&n, 1u); }
    })");
  const Buffer total(device, 4);
  count.dispatch({total}, fold_workgroups(70001, device));
  EXPECT_THAT(total.to_vector<uint32_t>(), ElementsAre(70001));
}

TEST_F(Pipelines, RefuseWhatWouldNotWorkAndGoOn) {
  const Buffer wide(device, 1024);
  const auto with = [&](const std::vector<BufferBinding>& bindings, Extent workgroups = {}) {
    return error_of([&] { axpy.dispatch(bindings, workgroups); });
  };
  const std::pair<std::string, const char*> cases[] = {
      {with({scale, x}), "has 3 buffers (scale, x, y), but is given 2"},
      {with({x, x, y}), "'scale': it needs a uniform buffer"},
      {with({scale, scale, y}), "'x': it needs a storage buffer"},
      {with({scale, {wide, 0, 4}, {wide, 256}}), "'y' is writable, and cannot share a buffer"},
      {with({scale, {wide, 4}, y}), "'x': the offset 4 is no multiple of 256"},
      {with({scale, {wide, 768, 260}, y}), "260 bytes at offset 768 do not lie within"},
      {with({scale, {wide, 1024}, y}), "it is given 0 bytes"},
      {with({scale, {wide, 0, 6}, y}), "it is given 6 bytes"},
      {with({Buffer::uniform(device, 1.F), x, y}), "size 4 where the shader expects 8"},
      {with({Buffer(device, 1 << 17, Buffer::Kind::Uniform), x, y}), "from 4 to 65536"},
      {with({scale, Buffer(Device::open("webgpu"), 4), y}), "separately opened device"},
      {with({scale, x, y}, {1, 65536}), "allows 65535 on an axis; see fold_workgroups"},
      {with({scale, x, y}, {-1}), "is negative"},
      {error_of([&] { Buffer(device, 0); }), "the size is 0"},
      {error_of([&] { Buffer(device, int64_t{1} << 40); }), "must be from 1 to"},
      {error_of([&] { x.write(std::vector<float>{1, 2}, 8); }), "do not lie within"},
      {error_of([&] { x.write(std::vector<float>{1}, 2); }), "no multiple of 4"},
      {error_of([&] { x.write(std::vector<char>{1}); }), "the size 1 is no multiple of 4"},
      {error_of([&] { x.to_vector<double>(); }), "no whole number"},
      {error_of([&] { x.to_tensor({4}); }), "do not lie within"},
      {error_of([&] { workgroup_count({4}, {0}); }), "workgroups of 0"},
      {error_of([&] { fold_workgroups(INT64_MAX, device); }), "three axes"},
      {error_of([&] { Buffer(Device::open("cpu"), 4); }), "use Device::open(\"webgpu\")"},
  };
  for (const auto& [error, cause] : cases) EXPECT_THAT(error, HasSubstr(cause));
  axpy.dispatch({scale, x, y}, {2});
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(2, 4, 6));
}

TEST_F(Pipelines, NameTheLineOfAShadersError) {
  const auto shader = [](const std::string& global, const std::string& statement) {
    return "@group(0) @binding(0) var<storage, read_write> y: array<f32>;\n" + global +
           "\n@compute @workgroup_size(1) fn main() {\n  y[0] = 1.0;\n" + statement + "\n}\n";
  };
  std::string many;
  for (int i = 1; i <= 8; ++i) {
    many += "@group(0) @binding(" + std::to_string(i) + ") var<storage> b" + std::to_string(i) +
            ": f32;";
  }
  const std::pair<std::string, const char*> cases[] = {
      {shader("", "y[1] = 2.0 +;"), "pipeline main: line 5: expected expression"},
      {shader("", "y[1] = missing;"), "line 5: no definition in scope for identifier: `missing`"},
      {shader("", "let i = 1; y[1] = y[0] + i;"), "line 5: "},
      {shader("@group(0) @binding(1) var<storage> x: f32;", "x = 1.0;"), "line 5: "},
      {shader("@group(1) @binding(0) var<uniform> u: f32;", ""), "line 2: 'u' must be in group 0"},
      {shader("@group(0) @binding(0) var<uniform> u: f32;", ""), "both have binding 0"},
      {shader("@group(0) @binding(1) var t: texture_2d<f32>;", ""), "neither a storage nor"},
      {shader("@group(0) @binding(1 + 1) var<uniform> u: f32;", ""), "plain decimal numbers"},
      {shader("@group(0) @binding(99999) var<uniform> u: f32;", ""), "99999"},
      {shader(many, ""), "9 storage buffers, but the device binds 8"},
      {shader("const n = 4 * 256u + 1; struct Cell { a: array<vec4f, 2>, b: mat2x2<f32> }"
              "var<workgroup> cells: array<Cell, n>; var<workgroup> count: atomic<u32>;",
              ""),
       "49204 bytes of workgroup memory"},
      {"@compute @workgroup_size(4096) fn main() {}", "4096"},
      {"@compute @workgroup_size(1) fn other() {}", "no @compute function 'main', only other"},
      {"@binding( /* struct {", "no @compute function"},
  };
  for (const auto& [source, cause] : cases) {
    EXPECT_THAT(error_of([&, &source = source] { Pipeline(device, source); }),
                AllOf(HasSubstr(cause), Not(HasSubstr("│"))));
  }
}

}  // namespace
}  // namespace weft
