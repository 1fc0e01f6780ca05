#pragma once

#include <cctype>
#include <charconv>
#include <chrono>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace warpdog::detail {

// Nothing unless the whole text is such a number.
template <class Number>
std::optional<Number> parse_number(std::string_view text, Number least = 0,
                                   Number most = std::numeric_limits<Number>::max(), int base = 10) {
  Number number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (status != std::errc() || end != text.data() + text.size() || number < least || number > most) return std::nullopt;
  return number;
}

constexpr const char* duration_syntax = "a time from 1ms to 1000h, such as 500ms, 1.5s or 2m";

// With no unit it is in seconds, as for `timeout`.
inline std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  double number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  std::string unit(text.substr(static_cast<std::size_t>(end - text.data())));
  unit.erase(0, unit.find_first_not_of(' '));
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  double ms = unit.empty() ? number * 1e3 : 0;
  for (const auto& [names, its_ms] : {std::pair<std::string_view, double>(" ms msec millisecond milliseconds ", 1),
                                      {" s sec secs second seconds ", 1e3},
                                      {" m min mins minute minutes ", 60e3},
                                      {" h hr hrs hour hours ", 3600e3},
                                      {" d day days ", 86'400e3}})
    if (unit.find(' ') == std::string::npos && names.find(" " + unit + " ") != std::string_view::npos)
      ms = number * its_ms;
  if (status != std::errc() || !(ms >= 1 && ms <= 1000 * 3600e3)) return std::nullopt;
  return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double, std::milli>(ms));
}

}  // namespace warpdog::detail
