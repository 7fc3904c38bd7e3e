// Reads a handwritten digit:  classify ../digits/digits.onnx ../digits/three.png
#include <weft/error.h>
#include <weft/io.h>
#include <weft/model.h>
#include <weft/ops.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: classify MODEL PICTURE\n";
    return 2;
  }
  try {
    const weft::Model model = weft::Model::load(argv[1]);
    const weft::Array pixels =
        weft::load_image(argv[2], {.channels = 1, .height = 16, .width = 16});

    // Tensors go in and come out, so nothing leaves the device until `item` reads it.
    const weft::NamedTensors outputs = model.run({{"picture", unsqueeze(weft::Tensor(pixels), 0)}});
    const weft::Tensor& probabilities = outputs.at("probabilities");

    std::cout << "digit " << argmax(probabilities).item<int>() << ", with probability "
              << max(probabilities).item<float>() << ", on " << model.device().info().name << '\n';
  } catch (const weft::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
