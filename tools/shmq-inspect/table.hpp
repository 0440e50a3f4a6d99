#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmq::tools {

/// Cells must already be safe for a terminal.
using Row = std::vector<std::string>;

/// Pads the rows into columns. `alignments` has '<' or '>' for each column.
std::vector<std::string> align(const std::vector<Row>& rows, std::string_view alignments);

/// Breaks `text` at spaces into lines of `width`. The first starts with `lead`, and the others are
/// indented to match.
std::vector<std::string> wrap(std::string_view lead, const std::string& text, std::size_t width);

/// The first `width` characters.
std::string clip(std::string_view text, std::size_t width);

}  // namespace shmq::tools
