#include "provider/device_memory.h"

#include "engine/gpu_engine.h"
#include "model/cache.h"

namespace weft::provider {
namespace {

// A small input may decide the graph, as Reshape's shape does. Its host copy saves a readback.
constexpr size_t kMostBytesKeptOnHost = 4096;

StoredTensor on_host(Array array) {
  Shape shape = array.shape();
  return {std::make_shared<Storage>(Storage{nullptr, std::move(array)}), std::move(shape)};
}

/// `array` may borrow its elements.
model::RunValue uploaded(engine::Engine& engine, const Array& array) {
  const bool is_small = array.bytes().size() <= kMostBytesKeptOnHost;
  // The reference engine keeps the array that it is given.
  const Array source = is_small || engine.gpu() == nullptr ? copy_of(array) : array;
  model::RunValue value = engine.upload(source);
  if (is_small) value.host = source;
  return value;
}

}  // namespace

void* DeviceMemory::allocate(size_t size, EnginePtr engine) {
  std::unique_ptr<std::byte[]> addresses(new std::byte[size]);
  std::byte* start = addresses.get();
  const auto held = lock();
  blocks_.emplace(start, Block{std::move(addresses), size, std::move(engine)});
  return start;
}

void DeviceMemory::free(void* address) noexcept {
  auto held = lock();
  // Releasing an array may wait for its device, so that happens without the lock.
  const auto released = blocks_.extract(static_cast<const std::byte*>(address));
  held.unlock();
}

DeviceMemory::Block& DeviceMemory::block_of(const TensorView& tensor) {
  if (auto block = blocks_.upper_bound(tensor.data); block != blocks_.begin()) {
    --block;
    if (tensor.data + tensor.size <= block->first + block->second.size) return block->second;
  }
  fail(ErrorKind::InvalidArgument,
       "a tensor is said to be on Weft's device, but Weft did not allocate its memory");
}

StoredTensor DeviceMemory::find(const TensorView& tensor) {
  const DType dtype = tensor.dtype();
  auto held = lock();
  if (tensor.size == 0 || block_of(tensor).entries.empty()) {
    held.unlock();
    return on_host({dtype, tensor.shape, std::vector<std::byte>(tensor.size)});
  }
  const auto& entries = block_of(tensor).entries;
  auto entry = entries.upper_bound(tensor.data);
  if (entry == entries.begin() ||
      (--entry, tensor.data + tensor.size > entry->first + entry->second.size)) {
    fail(ErrorKind::Unsupported, "a tensor on Weft's device must lie within one that was written");
  }
  StoredTensor stored = entry->second.stored;
  if (stored.shape == tensor.shape && stored.storage->value.dtype == dtype) return stored;

  // A part of a tensor, or its bytes in another shape, goes through the host.
  const auto offset = static_cast<size_t>(tensor.data - entry->first);
  held.unlock();
  const Array whole = host_copy(stored);
  const auto part = whole.bytes().subspan(offset, tensor.size);
  return on_host(copy_of(Array::borrow(dtype, tensor.shape, part, nullptr)));
}

void DeviceMemory::store(const TensorView& tensor, StoredTensor stored) {
  std::vector<Entry> overwritten;  // Released after the lock.
  const auto held = lock();
  auto& entries = block_of(tensor).entries;
  for (auto end = entries.lower_bound(tensor.data + tensor.size); end != entries.begin();) {
    const auto last = std::prev(end);
    if (last->first + last->second.size <= tensor.data) break;
    overwritten.push_back(std::move(last->second));
    entries.erase(last);
  }
  entries.emplace(tensor.data, Entry{tensor.size, std::move(stored)});
}

Storage DeviceMemory::snapshot(const StoredTensor& stored) {
  const auto held = lock();
  Storage storage = *stored.storage;
  storage.value.shape = stored.shape;
  return storage;
}

Array DeviceMemory::host_copy(const StoredTensor& stored) {
  const Storage storage = snapshot(stored);
  if (storage.value.host) return *storage.value.host;
  return model::used_part(storage.value, storage.engine->download(storage.value.device));
}

model::RunValue DeviceMemory::value_on(const EnginePtr& engine, StoredTensor& stored) {
  const Storage storage = snapshot(stored);
  if (storage.engine == engine) return storage.value;
  Storage moved{engine, uploaded(*engine, host_copy(stored))};
  model::RunValue value = moved.value;
  if (storage.engine == nullptr) {
    const auto held = lock();
    std::swap(*stored.storage, moved);  // Later runs find it on the device.
  } else {
    stored.storage = std::make_shared<Storage>(std::move(moved));
  }
  return value;
}

EnginePtr DeviceMemory::engine_of(const TensorView& tensor) {
  const auto held = lock();
  return tensor.size == 0 ? nullptr : block_of(tensor).engine;
}

StoredTensor DeviceMemory::read(const TensorView& tensor, const EnginePtr& engine) {
  if (!tensor.is_on_host) return find(tensor);
  const Array array =
      Array::borrow(tensor.dtype(), tensor.shape, {tensor.data, tensor.size}, nullptr);
  if (engine == nullptr) return on_host(copy_of(array));
  return {std::make_shared<Storage>(Storage{engine, uploaded(*engine, array)}), tensor.shape};
}

void DeviceMemory::write(std::span<const Write> writes) {
  struct Batch {
    std::vector<engine::DeviceArrayPtr> arrays;
    std::vector<std::byte*> destinations;
  };
  std::map<EnginePtr, Batch> batches;
  for (const auto& [to, stored] : writes) {
    if (to.size == 0) continue;
    if (!to.is_on_host) {
      store(to, stored);
      continue;
    }
    const Storage storage = snapshot(stored);
    const model::RunValue& value = storage.value;
    if (value.host || storage.engine->gpu() == nullptr || value.device->shape() != value.shape) {
      const Array array = host_copy(stored);
      std::ranges::copy(array.bytes(), to.data);
    } else {
      batches[storage.engine].arrays.push_back(value.device);
      batches[storage.engine].destinations.push_back(to.data);
    }
  }
  for (const auto& [engine, batch] : batches) {
    engine->gpu()->download_into(batch.arrays, batch.destinations);
  }
}

}  // namespace weft::provider
