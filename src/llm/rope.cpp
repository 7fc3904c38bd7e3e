#include "llm/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace weft::llm {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

void check_factor(double factor) {
  if (factor <= 0) fail(ErrorKind::InvalidFile, "the rope's scaling factor must be positive");
}

}  // namespace

Rope::Rope(int64_t features, double base) : base(base) {
  constexpr int64_t kWidest = 4096;
  if (features < 2 || features > kWidest || features % 2 != 0 || base <= 1) {
    fail(ErrorKind::InvalidFile, "a rope cannot have {} features and a base of {}", features, base);
  }
  for (int64_t i = 0; i < features; i += 2) {
    frequencies.push_back(std::pow(base, -static_cast<double>(i) / static_cast<double>(features)));
  }
}

void Rope::scale_linearly(double factor) {
  check_factor(factor);
  for (double& frequency : frequencies) frequency /= factor;
}

void Rope::scale_as_llama3(const Stretch& stretch) {
  const auto [factor, context, few, many] = stretch;
  check_factor(factor);
  for (double& frequency : frequencies) {
    const double turns = context * frequency / kTurn;
    const double kept = turns >= many ? 1 : turns <= few ? 0 : (turns - few) / (many - few);
    frequency *= std::lerp(1 / factor, 1.0, kept);
  }
}

void Rope::scale_as_yarn(const Stretch& stretch, bool rounds) {
  check_factor(stretch.factor);
  const auto pairs = static_cast<double>(frequencies.size());
  const auto pair_with = [&](double turns) {
    return pairs * std::log(stretch.original_context / (turns * kTurn)) / std::log(base);
  };
  double first = pair_with(stretch.many_turns);
  double last = pair_with(stretch.few_turns);
  first = std::max(rounds ? std::floor(first) : first, 0.0);
  last = std::min(rounds ? std::ceil(last) : last, 2 * pairs - 1);
  const double span = last == first ? 1e-3 : last - first;
  for (double pair = 0; double& frequency : frequencies) {
    frequency *= std::lerp(1.0, 1 / stretch.factor, std::clamp((pair++ - first) / span, 0.0, 1.0));
  }
  amplitude = yarn_amplitude(stretch.factor);
}

double yarn_amplitude(double factor, double weight) {
  return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor);
}

}  // namespace weft::llm
