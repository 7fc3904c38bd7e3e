// The frequencies of a rotary position embedding, with the scalings that stretch a model's context.
#pragma once

#include <cstdint>
#include <vector>

namespace weft::llm {

struct Rope {
  /// `features` are rotated, in pairs.
  Rope(int64_t features, double base);

  /// Slows every pair alike.
  void scale_linearly(double factor);

  /// Both slow the pairs that turn fewer than `few_turns` times in the original context, leave
  /// those that turn more than `many_turns` times, and blend in between.
  struct Stretch {
    double factor;
    double original_context;
    double few_turns;
    double many_turns;
  };
  void scale_as_llama3(const Stretch& stretch);
  /// YaRN also raises the amplitude. `rounds` widens the blended range to whole pairs.
  void scale_as_yarn(const Stretch& stretch, bool rounds);

  double base;
  std::vector<double> frequencies;  // Radians for each position.
  double amplitude = 1;             // Of the cosines and sines.
};

/// YaRN's amplitude for a stretch by `factor`.
double yarn_amplitude(double factor, double weight = 1);

}  // namespace weft::llm
