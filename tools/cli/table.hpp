#pragma once

#include <string>
#include <vector>

namespace warpdog {

using Row = std::vector<std::string>;

// Printable columns under the first row, cut to a line's `most_columns`.
std::string table_text(const std::vector<Row>& rows, std::size_t most_columns = 4096);

}  // namespace warpdog
