#include "model/keyed_executable.h"

namespace weft::api {
namespace {

class KeyedExecutable final : public Executable {
 public:
  KeyedExecutable(std::unique_ptr<Executable> inner, onnx::RandomKeys& keys, Engine& engine)
      : inner_(std::move(inner)), keys_(keys), engine_(engine) {}

  std::vector<Stored> run(std::span<const Stored> inputs, const SymbolValues& sizes) override {
    return run_with(inputs, engine_.upload(keys_.next()), sizes);
  }

  std::vector<Array> run(std::span<const Array> inputs, const SymbolValues& sizes) override {
    return run_with(inputs, keys_.next(), sizes);
  }

  RunStatistics last_run() const override { return inner_->last_run(); }

 private:
  template <typename T>
  std::vector<T> run_with(std::span<const T> inputs, T key, const SymbolValues& sizes) {
    std::vector<T> all(inputs.begin(), inputs.end());
    all.push_back(std::move(key));
    return inner_->run(std::span<const T>(all), sizes);
  }

  std::unique_ptr<Executable> inner_;
  onnx::RandomKeys& keys_;
  Engine& engine_;
};

}  // namespace

std::unique_ptr<Executable> with_random_keys(std::unique_ptr<Executable> executable,
                                             onnx::RandomKeys& keys, Engine& engine) {
  return std::make_unique<KeyedExecutable>(std::move(executable), keys, engine);
}

}  // namespace weft::api
