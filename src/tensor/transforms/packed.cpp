#include <weft/transforms.h>

namespace weft::detail {

void Packed::add(const Tensor& tensor) {
  counts.push_back(-1);
  tensors.push_back(tensor);
}

void Packed::add(const Tensors& group) {
  counts.push_back(std::ssize(group));
  tensors.insert(tensors.end(), group.begin(), group.end());
}

void Packed::add(const NamedTensors& group) {
  counts.push_back(std::ssize(group));
  for (const auto& [name, tensor] : group) {
    names.push_back(name);
    tensors.push_back(tensor);
  }
}

void Unpacker::read(Tensor& tensor) {
  ++count_;
  tensor = std::move(packed_.tensors.at(tensor_++));
}

void Unpacker::read(Tensors& group) {
  for (int64_t left = packed_.counts.at(count_++); left > 0; --left) {
    group.push_back(std::move(packed_.tensors.at(tensor_++)));
  }
}

void Unpacker::read(NamedTensors& group) {
  for (int64_t left = packed_.counts.at(count_++); left > 0; --left) {
    group.emplace(std::move(packed_.names.at(name_++)), std::move(packed_.tensors.at(tensor_++)));
  }
}

}  // namespace weft::detail
