// DeviceMemory: what ONNX Runtime sees as the memory of Weft's devices. It computes with addresses
// and Weft with whole arrays, so an allocation only reserves addresses, and a table gives the
// tensor that was last written at each.
#pragma once

#include <map>
#include <mutex>

#include "model/value.h"
#include "provider/tensors.h"

namespace weft::provider {

using EnginePtr = std::shared_ptr<engine::Engine>;

/// A value, and the engine that holds its device array.
struct Storage {
  EnginePtr engine;  // Null while the value is only on the host.
  model::RunValue value;
  bool is_result = false;   // Of a run, and not a copy from the host.
  bool is_growing = false;  // Whether a run is appending to it.
};

/// The steps of a KV cache share one storage, and each is a prefix of its value.
struct StoredTensor {
  std::shared_ptr<Storage> storage;
  Shape shape;
};

/// Safe to use from several threads.
class DeviceMemory {
 public:
  struct Write {
    TensorView destination;
    StoredTensor stored;
  };

  /// What is copied to the allocation goes to `engine`. If that is null, it waits on the host for
  /// the first run that reads it.
  void* allocate(size_t size, EnginePtr engine);
  void free(void* address) noexcept;

  /// The one that the tensor's allocation was given.
  EnginePtr engine_of(const TensorView& tensor);

  /// A tensor that is on the host is copied: to `engine`, if there is one. Device memory that was
  /// never written holds zeros.
  StoredTensor read(const TensorView& tensor, const EnginePtr& engine);
  /// Waits for the device if a destination is on the host.
  void write(std::span<const Write> writes);
  /// The tensor as an input of a run on `engine`, to which it is moved if need be.
  model::RunValue value_on(const EnginePtr& engine, StoredTensor& stored);

  /// Guards the members of every Storage.
  std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

 private:
  struct Entry {
    size_t size;
    StoredTensor stored;
  };

  struct Block {
    std::unique_ptr<std::byte[]> addresses;  // Never touched, so they take no memory.
    size_t size;
    EnginePtr engine;
    std::map<const std::byte*, Entry> entries;
  };

  Block& block_of(const TensorView& tensor);
  StoredTensor find(const TensorView& tensor);
  void store(const TensorView& tensor, StoredTensor stored);
  Storage snapshot(const StoredTensor& stored);
  Array host_copy(const StoredTensor& stored);

  std::mutex mutex_;
  std::map<const std::byte*, Block> blocks_;
};

}  // namespace weft::provider
