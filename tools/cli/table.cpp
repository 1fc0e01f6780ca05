#include "tools/cli/table.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>

#include "daemon/report/wording/phrases.hpp"

namespace warpdog {

std::string table_text(const std::vector<Row>& rows, std::size_t most_columns) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows)
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], printable(row[column]).size());
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:<{}}", printable(row[column]), widths[column] + 2);
    text += fmt::format("{:.{}}\n", boost::trim_right_copy(line), most_columns);
  }
  return text;
}

}  // namespace warpdog
