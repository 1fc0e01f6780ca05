// Reads JSON that cannot be trusted. What is not as wanted throws std::runtime_error, with the path to it.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "instrumentation/model/names.hpp"
#include "instrumentation/model/ranges.hpp"

namespace warpdog {

using Json = nlohmann::ordered_json;

// A value, and the path to it for error messages.
class JsonNode {
 public:
  JsonNode(const Json& json, std::string path) : json_(json), path_(std::move(path)) {}

  void require(bool holds, std::string_view wanted) const {
    if (!holds) throw std::runtime_error(fmt::format("{} must be {}", path_.empty() ? "it" : path_, wanted));
  }

  [[nodiscard]] bool has(const char* key) const { return json_.contains(key) && !json_[key].is_null(); }

  JsonNode operator[](const char* key) const {
    require(json_.is_object(), "an object");
    const std::string path = path_.empty() ? key : fmt::format("{}.{}", path_, key);
    if (!has(key)) throw std::runtime_error(path + " is missing");
    return {json_[key], path};
  }

  [[nodiscard]] std::vector<JsonNode> items() const {
    require(json_.is_array(), "a list");
    std::vector<JsonNode> nodes;
    for (const Json& item : json_) nodes.emplace_back(item, fmt::format("{}[{}]", path_, nodes.size()));
    return nodes;
  }

  [[nodiscard]] std::vector<std::string> keys() const {
    require(json_.is_object(), "an object");
    std::vector<std::string> all;
    for (const auto& item : json_.items()) all.push_back(item.key());
    return all;
  }

  [[nodiscard]] std::string text() const {
    require(json_.is_string(), "a string");
    return json_;
  }

  [[nodiscard]] Index number(Index most = std::numeric_limits<Index>::max()) const {
    if (!json_.is_number_unsigned() || json_ > most) require(false, fmt::format("a whole number from 0 to {}", most));
    return json_;
  }

  [[nodiscard]] bool flag() const {
    require(json_.is_boolean(), "true or false");
    return json_;
  }

  template <class Enum, std::size_t Size>
  [[nodiscard]] Enum choice(const std::array<Named<Enum>, Size>& table) const {
    const auto value = value_in(table, text());
    require(value.has_value(), fmt::format("one of {}", fmt::join(names_in(table), ", ")));
    return value.value_or(table.front().value);
  }

  // Nothing if the field is missing or empty.
  template <class Enum, std::size_t Size>
  [[nodiscard]] std::optional<Enum> choice_at(const char* key, const std::array<Named<Enum>, Size>& table) const {
    return has(key) && !(*this)[key].text().empty() ? std::optional((*this)[key].choice(table)) : std::nullopt;
  }

 private:
  const Json& json_;
  std::string path_;
};

}  // namespace warpdog
