#include "labels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "terminal.h"
#include "text_file.h"

namespace weft::cli {
namespace {

constexpr size_t kClassesShown = 5;
constexpr size_t kRowsShown = 8;

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

/// Scores that already sum to one stay as they are; others are taken as logits.
std::vector<double> probabilities_of(std::span<const double> scores) {
  constexpr double kHalfPrecisionSlack = 0.01;
  std::vector<double> result(scores.begin(), scores.end());
  const auto [least, most] = std::ranges::minmax(scores);
  const auto sum = [&] { return std::accumulate(result.begin(), result.end(), 0.0); };
  if (least >= 0 && std::abs(sum() - 1) < kHalfPrecisionSlack) return result;
  for (double& value : result) value = std::exp(value - most);
  const double total = sum();
  for (double& value : result) value /= total;
  return result;
}

void print_row(std::span<const double> scores, const std::vector<std::string>& labels) {
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) {
    print_line("  no ranking: some scores are NaN");
    return;
  }
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return scores[index]; });
  order.resize(std::min(order.size(), kClassesShown));

  const std::vector<double> probabilities = probabilities_of(scores);
  std::vector<std::vector<std::string>> rows;
  for (const size_t index : order) {
    rows.push_back({fmt::format("{:.1f}%", 100 * probabilities[index]), labels[index],
                    fmt::format("(class {}, score {:.4g})", index, scores[index])});
  }
  print_table("><<", rows);
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path) {
  const std::string text = read_text_file(path);
  std::vector<std::string> labels;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    labels.emplace_back(trim(line));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) fail("{}: the file holds no labels; give one a line", path);
  return labels;
}

bool has_scores_for(const Array& output, const std::vector<std::string>& labels) {
  Shape shape = output.shape();
  while (shape.size() > 1 && shape.back() == 1) shape.pop_back();
  return is_float(output.dtype()) && !shape.empty() && shape.back() == std::ssize(labels);
}

void print_top_classes(const Array& scores, const std::vector<std::string>& labels) {
  const std::vector<double> values = scores.to_vector<double>();
  const size_t rows = values.size() / labels.size();
  for (size_t row = 0; row < std::min(rows, kRowsShown); ++row) {
    if (rows > 1) say(" row {}", row);
    print_row(std::span(values).subspan(row * labels.size(), labels.size()), labels);
  }
  if (rows > kRowsShown) say(" ... of {} rows", rows);
}

}  // namespace weft::cli
