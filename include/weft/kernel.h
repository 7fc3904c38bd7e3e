/// Shaders of your own: as nodes of a lazy graph (`Kernel`), or run by hand (`Pipeline` and
/// `Buffer`). docs/kernels.md is the guide.
#pragma once

#include <weft/array.h>
#include <weft/device.h>
#include <weft/tensor.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft {

/// A count of threads or workgroups along each axis.
struct Extent {
  int64_t x = 1;
  int64_t y = 1;
  int64_t z = 1;

  bool operator==(const Extent&) const = default;
};

/// The fewest workgroups of `workgroup_size` that cover `threads`.
Extent workgroup_count(const Extent& threads, const Extent& workgroup_size);

/// At least `workgroups` workgroups, spread over as many axes as the device's limit demands. With
/// `id` for workgroup_id and `n` for num_workgroups, the shader finds its own as
/// `(id.z * n.y + id.y) * n.x + id.x`, and must skip those beyond the last.
Extent fold_workgroups(int64_t workgroups, const Device& device);

/// A kernel needs only the language of the devices that it runs on.
struct KernelSource {
  /// For errors, `explain` and profiles: letters, digits and underscores.
  std::string name = "custom";
  /// A compute shader, for `webgpu`. In the order of their bindings, its read-only storage buffers
  /// are the inputs and its writable ones the outputs. It may have one uniform buffer, a struct of
  /// f32, i32 and u32 members, which are the parameters.
  std::string wgsl = {};
  std::string entry_point = "main";
  /// GLSL ES 3.00 functions, for `gl`. `float output0(int i)` gives element i of the first output,
  /// and so on. They can use `input0(i)`, `input0_size` and so on, and the parameters by name.
  std::string glsl = {};
};

/// The shape and type of a kernel's output.
struct TensorType {
  Shape shape = {};
  DType dtype = DType::F32;
};

/// All that a call of a Kernel needs besides its inputs.
struct KernelCall {
  /// At least one.
  std::vector<TensorType> outputs = {};
  /// Required for WGSL. A GLSL function is called once for each element instead.
  std::optional<Extent> workgroups = {};
  /// Passed as uniforms, so new values compile no new shader.
  std::map<std::string, Number> parameters = {};
  /// Whether the outputs start as zeros. If not, a WGSL kernel must write every element.
  bool zero_outputs = true;
};

/// A shader as an op on lazy tensors. It is ordered, given memory, explained and profiled like any
/// other kernel. It has no gradient unless it is wrapped by `custom_gradient`.
///
/// Copies refer to the same kernel. Safe to use from several threads.
class Kernel {
 public:
  explicit Kernel(KernelSource source);

  /// Records a run on `inputs`, of which there is at least one, and gives the outputs. The shader
  /// sees them all row-major. It is compiled by the first call, which throws if it has an error.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs, const KernelCall& call) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

/// Bytes on a `webgpu` device, from the same pool as tensors. Sizes and offsets count bytes.
/// Writes, dispatches and reads take effect in the order of the calls.
///
/// Copies refer to the same memory, which is released with the last. Safe to use from several
/// threads.
class Buffer {
 public:
  /// How a shader may declare it: as `var<storage>` or as `var<uniform>`.
  enum class Kind { Storage, Uniform };

  /// Zeros. `size` is positive, and is rounded up to a multiple of four.
  Buffer(const Device& device, int64_t size, Kind kind = Kind::Storage);
  /// A copy of the bytes, or of those of the values.
  Buffer(const Device& device, std::span<const std::byte> bytes, Kind kind = Kind::Storage);
  template <typename T>
  Buffer(const Device& device, const std::vector<T>& values, Kind kind = Kind::Storage)
      : Buffer(device, bytes_of(values), kind) {}
  /// A storage buffer with a copy of the tensor's elements, made on the device.
  explicit Buffer(const Tensor& tensor);

  /// A uniform buffer with a copy of `value`, which must be laid out as the shader's struct is.
  template <typename T>
  static Buffer uniform(const Device& device, const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>);
    return Buffer(device, std::span<const std::byte>(std::as_bytes(std::span(&value, 1))),
                  Kind::Uniform);
  }

  const Device& device() const;
  int64_t size() const;
  Kind kind() const;

  /// The offset and the number of bytes are multiples of four.
  void write(std::span<const std::byte> bytes, int64_t offset = 0) const;
  template <typename T>
  void write(const std::vector<T>& values, int64_t offset = 0) const {
    write(bytes_of(values), offset);
  }

  /// Waits for the device, and fills `destination`. The offset is a multiple of four.
  void read(std::span<std::byte> destination, int64_t offset = 0) const;
  /// The whole buffer, as values of T.
  template <typename T>
  std::vector<T> to_vector() const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> values(count_of(sizeof(T)));
    read(std::as_writable_bytes(std::span(values)));
    return values;
  }
  /// A copy, made on the device, of the row-major elements from `offset` on.
  Tensor to_tensor(const Shape& shape, DType dtype = DType::F32, int64_t offset = 0) const;

 private:
  friend class Pipeline;
  struct State;

  template <typename T>
  static std::span<const std::byte> bytes_of(const std::vector<T>& values) {
    static_assert(std::is_trivially_copyable_v<T>);
    return std::as_bytes(std::span(values));
  }
  size_t count_of(size_t value_size) const;

  std::shared_ptr<State> state_;
};

/// A buffer, or a part of one, as a shader gets it.
struct BufferBinding {
  /// `offset` is a multiple of the device's alignment, which is at most 256. Without a `size`, the
  /// part goes on to the buffer's end.
  BufferBinding(Buffer buffer, int64_t offset = 0,  // NOLINT(google-explicit-constructor)
                std::optional<int64_t> size = std::nullopt)
      : buffer(std::move(buffer)), offset(offset), size(size) {}

  Buffer buffer;
  int64_t offset;
  std::optional<int64_t> size;
};

/// A WGSL compute shader, compiled for a `webgpu` device. Its buffers are all in group 0.
///
/// Copies refer to the same pipeline. Safe to use from several threads.
class Pipeline {
 public:
  /// An error in the shader is thrown with its line.
  Pipeline(const Device& device, const std::string& wgsl, const std::string& entry_point = "main");

  const Device& device() const;

  /// Starts a run, and does not wait for it. `bindings` has one entry for each buffer that the
  /// shader declares, in the order of their binding numbers.
  void dispatch(const std::vector<BufferBinding>& bindings, const Extent& workgroups) const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace weft
