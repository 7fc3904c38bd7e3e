// Draws the Mandelbrot set. Each point loops until it escapes, which tensor ops cannot express, so
// that step is a WGSL kernel between ordinary lazy ops.
#include <weft/weft.h>

#include <iostream>
#include <string_view>

constexpr const char* kEscapeTime = R"(
struct Parameters { most_steps: i32 }
@group(0) @binding(0) var<storage> real: array<f32>;
@group(0) @binding(1) var<storage> imaginary: array<f32>;
@group(0) @binding(2) var<storage, read_write> steps: array<i32>;
@group(0) @binding(3) var<uniform> parameters: Parameters;

@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
  let width = arrayLength(&real);
  if (id.x >= width || id.y >= arrayLength(&imaginary)) { return; }
  let c = vec2f(real[id.x], imaginary[id.y]);
  var z = c;
  var step = 0;
  for (; step < parameters.most_steps && dot(z, z) <= 4; step++) {
    z = vec2f(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
  }
  steps[id.y * width + id.x] = step;
})";

int main() {
  constexpr int kWidth = 78;
  constexpr int kHeight = 27;
  constexpr int kMostSteps = 256;
  constexpr std::string_view kShades = "  .:-=+*#";
  try {
    const weft::Device device = weft::Device::open("webgpu");
    const weft::Tensor real = weft::linspace(-2, 0.6, kWidth, weft::DType::F32, device);
    const weft::Tensor imaginary = weft::linspace(-1.2, 1.2, kHeight, weft::DType::F32, device);

    const weft::Kernel escape_time({.name = "escape_time", .wgsl = kEscapeTime});
    const weft::Tensor steps = escape_time(
        {real, imaginary}, {.outputs = {{{kHeight, kWidth}, weft::DType::I32}},
                            .workgroups = weft::workgroup_count({kWidth, kHeight}, {8, 8}),
                            .parameters = {{"most_steps", kMostSteps}}})[0];
    const weft::Tensor shades = round(log2(steps + 1));
    const weft::Tensor area = mean(where(steps == kMostSteps, 2.6 * 2.4, 0));
    weft::realize({shades, area});

    int column = 0;
    for (const int shade : shades.to_vector<int>()) {
      std::cout << kShades[shade] << (++column % kWidth == 0 ? "\n" : "");
    }
    std::cout << "area " << area.item<float>() << '\n';
  } catch (const weft::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
