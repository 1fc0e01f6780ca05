#pragma once

#include <charconv>
#include <chrono>
#include <limits>
#include <optional>
#include <string_view>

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

inline std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  double number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const std::string_view unit = text.substr(static_cast<std::size_t>(end - text.data()));
  const double ms = number * (unit == "ms" ? 1 : unit == "s" ? 1e3 : unit == "m" ? 60e3 : unit == "h" ? 3600e3 : 0);
  if (status != std::errc() || !(ms >= 1 && ms <= 1000 * 3600e3)) return std::nullopt;
  return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double, std::milli>(ms));
}

}  // namespace warpdog::detail
