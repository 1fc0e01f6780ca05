#include <doctest/doctest.h>

#include "daemon/report/json.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <random>

#include "tests/system/harness.hpp"
#include "tools/formats/formats.hpp"
#include "tools/formats/text.hpp"

using namespace warpdog;

namespace {

Report every_field(const std::string& text) {
  const Site site{text, 7};
  const Group group{span(6, 10) + only(20), {8, 4, 1}, only(3), text, true};
  const ReportedFinding finding{Kind::cycle,
                                Certainty::proven,
                                Severity::warning,
                                text,
                                {8, 4, 1},
                                {64, 1, 1},
                                text,
                                text,
                                text,
                                site,
                                {site},
                                3,
                                {{group, span(0, 2), text, site, {{only(6), only(1)}}, {group}, site}},
                                {{group, BlockState::diverged}},
                                {{group, BlockState::diverged}},
                                {text, Memory::pinned, 1, 2, 3, 4, 5},
                                {{group, site, site}},
                                {{text, site}},
                                {{text, site}},
                                only(1),
                                only(2),
                                only(3),
                                text,
                                {{only(1), RankGroup::Role::culprit, text, site}},
                                text,
                                {{text, site}},
                                Event{text, site},
                                Evidence::board,
                                42,
                                text,
                                Action::killed,
                                38,
                                text};
  return {text,
          text,
          Platform::gpu,
          text,
          {finding},
          {text},
          {text},
          text,
          {{site, text}},
          {{site, {text, text}}},
          {{42,
            text,
            text,
            text,
            true,
            text,
            true,
            {RankState::Activity::working,
             {{text, Collective::Form::in_graph, text, 1, 2, text, only(3), 4}},
             {{text, 1, 2, {{"Reduce", 3}}}},
             true},
            {text, {{1, text, true, text, {{{text, site}}, {{text, site, text}}}, 2}}, {{text, {{{text, site}}}}}, 3}}},
          text};
}

}  // namespace

TEST_CASE("report: JSON keeps every field") {
  const Report report = every_field("na\u00efve \"text\"");
  CHECK((from_json(to_json(report)) == report));
}

TEST_CASE("report: the required fields are enough and unknown ones are kept") {
  const std::string json = R"json({"format": 1, "later": [1], "findings": [{
    "kind": "exited-early", "certainty": "proven", "kernel": "ordered_sum(int)", "summary": "block 5 left", "basis": "b",
    "advice": "a", "site": {"file": "sum.cu", "line": 7}, "waiters": [{"blocks": [[6, 15]], "warps": [[0, 0]]}],
    "culprits": [{"blocks": [[5, 5]], "state": "exited"}], "candidates": []}]})json";
  CHECK(to_text(from_json(json)) ==
        "warpdog: deadlock in ordered_sum: block 5 left\n\n"
        "  waiting   warp 0 of blocks 6-15\n"
        "            sum.cu:7\n"
        "  missing   block 5: exited\n"
        "  why       b\n"
        "  fix       a\n"
        "  finding   exited-early, proven\n\n");
  CHECK(tidy_json(json).find("\"later\"") != std::string::npos);
}

TEST_CASE("report: a program's text stays text") {
  const Report report = every_field("a\x1b[2J\r\nb\xc2\x9b\xff");
  for (const std::string& output : {to_text(report), to_json(report)})
    CHECK(std::ranges::all_of(output, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  CHECK(printable(R"(puts("\\d") é)") == R"(puts("\\d") é)");
}

TEST_CASE("report: scattered blocks are cut short in text and whole in JSON") {
  Report report = every_field("x");
  Ranges& blocks = report.findings[0].waiters[0].who.blocks = {};
  for (Index block = 0; block < 20'000; block += 2) blocks += block;
  CHECK(indices_text("block", blocks) == "blocks 0, 2, 4, 6, 8, 10 and 9994 more");
  CHECK(std::ranges::count(to_text(report), '\n') < 30);
  CHECK((from_json(to_json(report)) == report));
}

TEST_CASE("report: blocks have their grid's coordinates and kernels their short names") {
  CHECK(indices_text("block", span(5, 3), {4, 2, 1}) == "blocks (1,1)-(3,1)");
  CHECK(indices_text("block", only(23), {2, 3, 4}) == "block (1,2,3)");
  CHECK(short_name("void (anonymous namespace)::k<(mode)1>(void (*)(int), int)") == "k<(mode)1>");
  CHECK(short_name("plain") == "plain");
  CHECK(
      kernel_text("void gemm<Kernel<Shape<128, 128, 64>, Mainloop<Stages<4>, Cluster<2, 1, 1>>, Epilogue>>(Params)") ==
      "gemm<Kernel<Shape<...>, Mainloop<...>, Epilogue>>");
}

TEST_CASE("report: the schema refuses what is wrong") {
  CHECK(harness::schema_violations(to_json(Report{})).empty());
  CHECK(harness::schema_violations(to_json(every_field("x"))).empty());
  CHECK(!harness::schema_violations(boost::replace_all_copy(to_json(every_field("x")), "killed", "eaten")).empty());
  CHECK(!harness::schema_violations(R"({"format": 1, "findings": [], "unknown": 1})").empty());
}

TEST_CASE("report: a damaged one is refused, or can be written in every format") {
  const std::string whole = to_json(every_field("x"));
  const std::array<const char*, 9> replacements = {"0",    "2147483647", "4294967295", "-1",  "1e9",
                                                   "null", "[]",         "{}",         "\"\""};
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string text = whole;
    const std::size_t at = random() % text.size(), digit = text.find_first_of("0123456789", at);
    if (round % 3 == 0 || digit == std::string::npos)
      text[at] = static_cast<char>(random());
    else
      text.replace(digit, text.find_first_not_of("0123456789", digit) - digit,
                   replacements[random() % replacements.size()]);
    std::optional<Report> report;
    try {
      report = from_json(text);
    } catch (const std::runtime_error&) {
      continue;
    }
    ++accepted;
    for (const auto& [format, name] : format_names) CHECK(!write_as(format, *report).empty());
  }
  CHECK((accepted > 100 && accepted < 1400));
}
