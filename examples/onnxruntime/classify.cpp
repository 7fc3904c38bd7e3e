// Runs a classifier through ONNX Runtime's C++ API, on Weft's provider and on the CPU, and prints
// what each makes of one input. It includes and links nothing of Weft.
//
//   classify PROVIDER_LIBRARY MODEL
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <string_view>

namespace {

std::vector<float> scores(Ort::Session session) {
  const Ort::AllocatorWithDefaultOptions allocator;
  std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  for (int64_t& size : shape) size = std::max<int64_t>(size, 1);  // A dynamic axis is -1.
  Ort::Value input = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
  const size_t count = input.GetTensorTypeAndShapeInfo().GetElementCount();
  for (size_t i = 0; i < count; ++i) {
    input.GetTensorMutableData<float>()[i] = std::abs(std::sin(static_cast<float>(i)));
  }

  Ort::IoBinding binding(session);
  binding.BindInput(session.GetInputNames()[0].c_str(), input);
  binding.BindOutput(session.GetOutputNames()[0].c_str(), allocator.GetInfo());
  session.Run({}, binding);
  const Ort::Value output = std::move(binding.GetOutputValues()[0]);
  const auto* first = output.GetTensorData<float>();
  return {first, first + output.GetTensorTypeAndShapeInfo().GetElementCount()};
}

void print(std::string_view provider, const std::vector<float>& values) {
  std::cout << provider;
  for (const float value : values) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) {
    std::cerr << "usage: classify PROVIDER_LIBRARY MODEL\n";
    return 2;
  }
  Ort::Env environment;
  environment.RegisterExecutionProviderLibrary("weft", arguments[1]);
  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices, [](const Ort::ConstEpDevice& device) {
    return std::string_view(device.EpName()) != "WeftExecutionProvider";
  });
  {
    Ort::SessionOptions options;
    const std::unordered_map<std::string, std::string> settings{{"device", "vulkan"}};
    options.AppendExecutionProvider_V2(environment, {devices.front()}, settings);
    options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
    print("weft", scores({environment, arguments[2], options}));
  }
  print("cpu", scores({environment, arguments[2], Ort::SessionOptions()}));
  environment.UnregisterExecutionProviderLibrary("weft");
} catch (const Ort::Exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
