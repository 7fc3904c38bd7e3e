#include "compiler/select/tuning.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"
#include "compiler/schedule/precision.h"

namespace weft::codegen {

bool Tuning::allows_matrix_units(DType dtype, const Dim& depth, const Target& target) const {
  const bool may_round =
      half_operands && dtype == DType::F32 && schedule::is_deep_enough_to_round(depth);
  return target.matrix && (dtype == DType::F16 || may_round);
}

Decision decide(std::string_view work, std::span<const int64_t> sizes,
                std::vector<std::string> candidates, const Tuning& tuning) {
  // Sizes that differ by an eighth can already want different tiles.
  const auto bucket = [](int64_t size) {
    constexpr uint64_t kStepsPerOctave = 8;
    const uint64_t step = std::bit_floor(static_cast<uint64_t>(size)) / kStepsPerOctave;
    return std::to_string(round_up(size, std::max<int64_t>(static_cast<int64_t>(step), 1)));
  };
  Decision decision{fmt::format("{} {}", work, join(sizes, "x", bucket)), std::move(candidates)};
  if (const auto winner = tuning.winners.find(decision.key); winner != tuning.winners.end()) {
    const auto found = std::ranges::find(decision.candidates, winner->second);
    if (found != decision.candidates.end()) decision.taken = found - decision.candidates.begin();
  }
  return decision;
}

}  // namespace weft::codegen
