#include <boost/algorithm/string/replace.hpp>
#include <boost/property_tree/detail/xml_parser_utils.hpp>
#include <nlohmann/json.hpp>

#include "daemon/report/json.hpp"
#include "tools/formats/formats.hpp"
#include "tools/formats/text.hpp"

namespace warpdog {

std::string to_html(const Report& report) {
  constexpr std::string_view page =
#include "page.inc"
      ;
  nlohmann::json data = nlohmann::json::parse(to_json(report));
  for (std::size_t i = 0; i < report.findings.size(); ++i)
    data["findings"][i]["headline"] = printable(headline(report.findings[i]));
  // The page's script only ever uses the report as text. With no "<" in it, it cannot end its own element either.
  const std::string json = boost::replace_all_copy(data.dump(-1, ' ', true), "<", "\\u003c");
  const std::string text = boost::property_tree::xml_parser::encode_char_entities(to_text(report));
  constexpr std::string_view marker = "<!--report-->";
  return std::string(page).replace(page.find(marker), marker.size(),
                                   "<noscript><pre>" + text +
                                       "</pre></noscript>\n<script id=\"report\" type=\"application/json\">" + json +
                                       "</script>");
}

}  // namespace warpdog
