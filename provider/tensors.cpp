#include "provider/tensors.h"

#include "onnx/proto.h"

namespace weft::provider {

bool is_host(const OrtMemoryDevice* device) {
  return ep_api().MemoryDevice_GetDeviceType(device) == OrtMemoryInfoDeviceType_CPU;
}

TensorView::TensorView(const OrtValue* value)
    : is_on_host(is_host(ep_api().Value_GetMemoryDevice(value))) {
  const Owned<OrtTensorTypeAndShapeInfo> info(
      get<OrtTensorTypeAndShapeInfo*>(api().GetTensorTypeAndShape, value),
      api().ReleaseTensorTypeAndShapeInfo);
  type = get<ONNXTensorElementDataType>(api().GetTensorElementType, info.get());
  shape.resize(get<size_t>(api().GetDimensionsCount, info.get()));
  check(api().GetDimensions(info.get(), shape.data(), shape.size()));
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) return;
  size = get<size_t>(api().GetTensorSizeInBytes, value);
  data = static_cast<std::byte*>(const_cast<void*>(get<const void*>(api().GetTensorData, value)));
}

DType TensorView::dtype() const {
  if (const std::optional<DType> known = onnx::proto::to_dtype(type)) return *known;
  fail(ErrorKind::Unsupported, "a tensor of type {} cannot be on Weft's device",
       onnx::proto::type_name(type));
}

Array copy_of(const Array& array) {
  return {array.dtype(), array.shape(), std::vector(array.bytes().begin(), array.bytes().end())};
}

}  // namespace weft::provider
