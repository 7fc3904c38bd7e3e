#include "codegen/tuning.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"

namespace weft::codegen {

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
