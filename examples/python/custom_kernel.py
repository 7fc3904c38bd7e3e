"""A WGSL kernel as an op on lazy tensors, with a gradient: the Snake activation.

pip install .
python3 examples/python/custom_kernel.py
"""

import weft

kernel = weft.Kernel(
    """
    struct Parameters { frequency: f32 }

    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @group(0) @binding(2) var<uniform> parameters: Parameters;

    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3<u32>) {
      if (id.x >= arrayLength(&y)) { return; }
      let wave = sin(parameters.frequency * x[id.x]);
      y[id.x] = x[id.x] + wave * wave / parameters.frequency;
    }
    """,
    name="snake",
)
FREQUENCY = 2.0


def forward(x: weft.Tensor) -> weft.Tensor:
    workgroups = weft.workgroup_count(x.size, 64)
    (y,) = kernel([x], outputs=[x], workgroups=workgroups, parameters={"frequency": FREQUENCY})
    return y


def backward(args: tuple[weft.Tensor], y: weft.Tensor, cotangent: weft.Tensor) -> weft.Tensor:
    return cotangent * (1 + weft.sin(2 * FREQUENCY * args[0]))


snake = weft.custom_gradient(forward, backward)


def spelled_out(x: weft.Tensor) -> weft.Tensor:
    return x + weft.sin(FREQUENCY * x) ** 2 / FREQUENCY


def main() -> None:
    x = weft.linspace(-2, 2, 1000, device="webgpu")
    print("kernels:", *(kernel.name for kernel in weft.explain(snake(x)).kernels))

    slope = weft.grad(lambda x: snake(x).sum())(x)
    expected_slope = weft.grad(lambda x: spelled_out(x).sum())(x)
    print(f"largest error of the value: {abs(snake(x) - spelled_out(x)).max():.1e}")
    print(f"largest error of the gradient: {abs(slope - expected_slope).max():.1e}")


if __name__ == "__main__":
    main()
