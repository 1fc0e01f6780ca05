// Tables that give an enum's values the names which users type and reports store.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

namespace warpdog {

template <class Enum>
struct Named {
  Enum value;
  std::string_view name;
};

// The table must have every value.
template <class Table, class Enum>
std::string_view name_in(const Table& table, Enum value) {
  return std::ranges::find(table, value, &Named<Enum>::value)->name;
}

template <class Enum, std::size_t Size>
std::optional<Enum> value_in(const std::array<Named<Enum>, Size>& table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Named<Enum>::name);
  return found != table.end() ? std::optional(found->value) : std::nullopt;
}

template <class Table>
std::vector<std::string_view> names_in(const Table& table) {
  std::vector<std::string_view> names(table.size());
  std::ranges::transform(table, names.begin(), [](const auto& entry) { return entry.name; });
  return names;
}

}  // namespace warpdog
