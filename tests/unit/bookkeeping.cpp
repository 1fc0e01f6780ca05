// What a job remembers of its reports, on plain values.
#include "daemon/watch/case_book.hpp"
#include "daemon/watch/report_batch.hpp"
#include "daemon/watch/sources/source.hpp"
#include "tests/unit/scene.hpp"

using namespace scenes;

namespace {

using Prospect = ReportBatch::Prospect;

Assessment assessed(std::vector<DeviceView> views, const Policy& policy = {}) {
  Assessment assessment{diagnose({std::move(views)}, policy.diagnosis_options())};
  assessment.decisions = decide(assessment.diagnosis, policy);
  return assessment;
}

// Block 1 keeps block 0 waiting at this line.
Assessment stalled_for(Duration time, const Policy& policy = {}, Index line = 1) {
  Board board(2, 2);
  board.barrier({0}, only(1)).site.line = line;
  board.pass(time);
  return assessed({board.view}, policy);
}

std::size_t tell(CaseBook& book, const Assessment& assessment) {
  book.review(assessment);
  const std::vector<Decision> news = book.news_in(assessment);
  book.note_told(assessment, news);
  return news.size();
}

Report report_of(int process, std::size_t findings = 1) {
  return {.findings = std::vector<ReportedFinding>(findings, {.process = process})};
}

}  // namespace

TEST_CASE("case book: a warning is news once for each line, and hides no later error") {
  CaseBook book;
  const Policy policy{.stall_timeout = 1h, .stall_warning = 30s};
  CHECK(tell(book, stalled_for(5s, policy)) == 0);
  CHECK(tell(book, stalled_for(30s, policy)) == 1);
  CHECK(tell(book, stalled_for(31s, policy)) == 0);
  CHECK(tell(book, stalled_for(31s, policy, 2)) == 1);
  CHECK(tell(book, stalled_for(1h, policy)) == 1);
  CHECK(tell(book, stalled_for(1h, policy)) == 1);
}

TEST_CASE("case book: a warning is taken back once, and not for a moment's gap") {
  CaseBook book;
  tell(book, stalled_for(30s));
  CHECK(book.take_resumed(1h).empty());
  tell(book, {});
  CHECK(book.take_resumed(CaseBook::resumption_delay / 2).empty());
  tell(book, stalled_for(31s));
  CHECK(book.take_resumed(1h).empty());
  tell(book, stalled_for(2s));
  CHECK(book.take_resumed(CaseBook::resumption_delay) == std::vector<std::string>{"k"});
  CHECK(book.take_resumed(1h).empty());
}

TEST_CASE("case book: a stall that was slow is warned of again only when it is clearly slower") {
  CaseBook book;
  tell(book, stalled_for(30s));
  tell(book, stalled_for(40s));
  tell(book, {});
  REQUIRE(book.take_resumed(1h).size() == 1);
  CHECK(tell(book, stalled_for(45s)) == 0);
  CHECK(tell(book, stalled_for(60s)) == 1);
  CHECK(tell(book, stalled_for(1h)) == 0);
}

TEST_CASE("case book: progress elsewhere takes no warning back while its waiters stay") {
  CaseBook book;
  tell(book, stalled_for(30s));
  Board board(2, 2);
  board.barrier({0}, only(1));
  board.pass(40s);
  board.beat(1);
  tell(book, assessed({board.view}));
  CHECK(book.take_resumed(1h).empty());
}

TEST_CASE("case book: a stall that its kernel's time has brought up is not told again for its own silence") {
  CaseBook book;
  const auto running_for = [](Duration kernel, Duration wait) {
    Board board(2, 2);
    board.barrier({0}, only(1));
    board.pass(wait);
    return assessed({board.view, logged(board.launch(), kernel)});
  };
  CHECK(tell(book, running_for(60s, 10s)) == 1);
  CHECK(tell(book, running_for(80s, 30s)) == 0);
}

TEST_CASE("case book: a stall is a suspicion before its warning and while that stands") {
  CHECK(suspicions_in(stalled_for(500ms)).empty());
  CHECK(suspicions_in(stalled_for(2s)).size() == 1);
  CHECK(suspicions_in(stalled_for(1h)).size() == 1);
  CHECK(suspicions_in(stalled_for(1h, {.on_stall = OnStall::report, .stall_timeout = 1s})).empty());
}

TEST_CASE("case book: a proof is told once two rounds agree, or after 50 ms") {
  const auto blaming = [](Index block) { return std::vector<ReportedFinding>{{.culprits = {{{only(block)}}}}}; };
  CaseBook agreeing, changing;
  CHECK_FALSE(agreeing.has_settled(blaming(1), 0ms));
  CHECK_FALSE(agreeing.has_settled(blaming(2), 1ms));
  CHECK(agreeing.has_settled(blaming(2), 2ms));
  CHECK_FALSE(changing.has_settled(blaming(1), 100ms));
  CHECK_FALSE(changing.has_settled(blaming(2), 149ms));
  CHECK(changing.has_settled(blaming(3), 150ms));
}

TEST_CASE("report batch: it waits longer for a process that is nearer to a report") {
  ReportBatch batch;
  batch.advance(1h);
  CHECK_FALSE(batch.is_due({}));
  batch.add(report_of(1));
  CHECK(batch.is_due({}));
  CHECK_FALSE(batch.is_due({Prospect::idle}));
  batch.advance(1s);
  CHECK(batch.is_due({Prospect::idle}));
  CHECK_FALSE(batch.is_due({Prospect::idle, Prospect::running}));
  batch.advance(1s);
  CHECK(batch.is_due({Prospect::running}));
  CHECK_FALSE(batch.is_due({Prospect::sampling}));
}

TEST_CASE("report batch: only a late process of a recent report joins it") {
  const auto joins = [](int process, Duration later) {
    ReportBatch batch;
    batch.last = report_of(1);
    batch.last.processes = {{1}, {2}};
    batch.advance(later);
    batch.add(report_of(process));
    const auto [report, replaces_last] = batch.take();
    CHECK(report.findings.size() == (replaces_last ? 2 : 1));
    CHECK(batch.pending().findings.empty());
    return replaces_last;
  };
  CHECK(joins(2, 1min));
  CHECK_FALSE(joins(2, 1h));
  CHECK_FALSE(joins(1, 1min));
  CHECK_FALSE(joins(3, 1min));
}

TEST_CASE("report batch: findings past the limit are counted") {
  ReportBatch batch;
  batch.add(report_of(1, most_findings + 5));
  const Report report = batch.take().report;
  CHECK(report.findings.size() == most_findings);
  CHECK(report.notes == std::vector<std::string>{"5 more findings are left out"});
}

TEST_CASE("run alarm: it is silent until a limit is passed, and rings for each") {
  RunAlarm alarm({2s, 2500ms});
  const auto rings_at = [&](Duration time) { return alarm.rings_for(logged({}, time).launches); };
  CHECK_FALSE(rings_at(1999ms));
  CHECK(rings_at(2s));
  CHECK_FALSE(rings_at(2499ms));
  CHECK(rings_at(2500ms));
  CHECK(alarm.rings_for({}));
  CHECK_FALSE(alarm.rings_for({}));
}
