// Reads class labels, and prints a classifier's top classes.
#pragma once

#include <weft/array.h>

#include <string>
#include <vector>

namespace weft::cli {

/// One label a line, in UTF-8, with any line ending and perhaps a byte order mark.
std::vector<std::string> read_labels(const std::string& path);

/// Whether the last axis of `output`, disregarding any of size 1, has a score for each label.
bool has_scores_for(const Array& output, const std::vector<std::string>& labels);

/// Prints the likeliest classes of the first few rows.
void print_top_classes(const Array& scores, const std::vector<std::string>& labels);

}  // namespace weft::cli
