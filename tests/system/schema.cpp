#include <fstream>
#include <nlohmann/json.hpp>
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "tests/system/harness.hpp"

namespace harness {
namespace {

// The published schema lets later versions add fields. What this version writes must all be in it.
void forbid_unknown_fields(nlohmann::json& schema) {
  if (!schema.is_object()) return;
  for (nlohmann::json& part : schema) forbid_unknown_fields(part);
  if (schema.contains("properties")) schema["additionalProperties"] = false;
}

}  // namespace

std::string schema_violations(const std::string& report) {
  using valijson::adapters::NlohmannJsonAdapter;
  static const auto schema = [] {
    auto json = nlohmann::json::parse(std::ifstream(WARPDOG_SOURCE_DIR "/docs/report.schema.json"));
    forbid_unknown_fields(json);
    auto parsed = std::make_unique<valijson::Schema>();
    valijson::SchemaParser().populateSchema(NlohmannJsonAdapter(json), *parsed);
    return parsed;
  }();
  const nlohmann::json json = nlohmann::json::parse(report);
  valijson::ValidationResults results;
  valijson::Validator().validate(*schema, NlohmannJsonAdapter(json), &results);
  std::string violations;
  for (const auto& error : results) violations += error.description + "\n";
  return violations;
}

}  // namespace harness
