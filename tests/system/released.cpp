// Reports that earlier releases have stored.
#include <nlohmann/json.hpp>
#include <regex>

#include "daemon/report/json.hpp"
#include "tests/system/harness.hpp"
#include "tools/formats/formats.hpp"

using namespace harness;
using namespace warpdog;

namespace {

// Whether each value of `stored` is in `now`, at the same path.
void check_kept(const nlohmann::json& stored, const nlohmann::json& now) {
  const nlohmann::json before = stored.flatten(), after = now.flatten();
  for (const auto& field : before.items())
    CHECK_MESSAGE(after.value(field.key(), nlohmann::json("lost")) == field.value(), field.key());
}

// Formats differ in how they wrap and escape.
std::string letters_of(const std::string& text) {
  std::string letters;
  std::ranges::copy_if(text, std::back_inserter(letters), [](unsigned char c) { return std::isalnum(c) != 0; });
  return letters;
}

}  // namespace

TEST_CASE("released: each stored report opens in every format, and loses no field") {
  int reports = 0;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(WARPDOG_SOURCE_DIR "/tests/released")) {
    INFO(path.string());
    ++reports;
    const nlohmann::json stored = nlohmann::json::parse(contents_of(path));
    const auto opened_as = [&](Format format) {
      const Outcome outcome =
          run({warpdog_binary(), "report", "--format", std::string(name_in(format_names, format)), path});
      CHECK_MESSAGE(outcome.code == 0, outcome);
      return outcome.out;
    };
    check_kept(stored, nlohmann::json::parse(to_json(report_in(contents_of(path)))));
    check_kept(stored, nlohmann::json::parse(opened_as(Format::json)));
    const std::string page = opened_as(Format::html), start = R"(type="application/json">)";
    const std::size_t data = page.find(start) + start.size();
    check_kept(stored, nlohmann::json::parse(page.substr(data, page.find("</script>", data) - data)));

    for (const Format format : {Format::text, Format::junit, Format::sarif, Format::github}) {
      const std::string text = letters_of(std::regex_replace(opened_as(format), std::regex("&[a-z]+;|%0A"), ""));
      for (const char* field : {"kind", "certainty", "summary", "basis", "advice"})
        CHECK_MESSAGE(has(text, letters_of(stored["findings"][0][field])), name_in(format_names, format), " ", field);
    }
  }
  CHECK(reports == 8);
}
