// Whom the code's signals make parties to a wait, on plain values.
#include "tests/unit/scene.hpp"

using namespace scenes;

namespace {

constexpr Index flag = 0x1000, full = 0x400, empty = 0x418;
constexpr std::size_t signal_line = 5, other_line = 6;

ThreadState waits_for(Index word, Index seen, Index wanted, std::size_t line = 1) {
  return {.activity = ThreadActivity::polling,
          .location = line,
          .address = word,
          .seen = seen,
          .wanted = wanted,
          .ends_when = Comparison::equal};
}

ThreadState awaits_arrivals(Index address, std::size_t line, Index expected, Index pending) {
  return {.activity = ThreadActivity::mbarrier,
          .location = line,
          .address = address,
          .wanted = 0,
          .mbarrier = Mbarrier{expected, pending}};
}

// It lies ahead of threads at the lines `before`.
Signal& add(Sampled& scene, Signal signal, std::set<std::size_t> before = {}) {
  Signals& signals = scene.sample.signals ? *scene.sample.signals : scene.sample.signals.emplace();
  if (signal.location == 0) signal.location = signal_line;
  if (signal.blocks.empty()) signal.blocks = span(0, scene.launch.grid.size());
  if (signal.threads.empty()) signal.threads = span(0, scene.launch.block.size());
  signal.ahead_of = signals.approaches.size();
  signals.approaches.push_back(std::move(before));
  if (!signal.words.is_one()) signals.arrays.emplace(signal.channel, signal.words.first);
  return signals.all.emplace_back(std::move(signal));
}

Signal arrival_in(Index array, Ranges threads, std::size_t line) {
  return {.channel = Channel::mbarrier,
          .effect = Signal::Effect::arrives,
          .words = {array, 8, Addresses::open},
          .location = line,
          .threads = std::move(threads)};
}

ReportedFinding finding_in(const DeviceView& view) {
  const Diagnosis diagnosis = diagnose({{view}});
  REQUIRE(diagnosis.findings.size() == 1);
  return word_report(diagnosis, {{}}).findings.at(0);
}

// Such as "5: block 2; 6: warp 0 of block 1".
std::string signals_in(const DeviceView& view) {
  std::string text;
  for (const ReportedSignal& signal : finding_in(view).signals)
    text += (text.empty() ? "" : "; ") + std::to_string(signal.site.line) + ": " + harness::text_of({{signal.who}});
  return text;
}

}  // namespace

TEST_CASE("signals: of those who have exited, the one that was to write the word is blamed") {
  Sampled scene(4, 1);
  scene.put(0, {0}, waits_for(flag, 0, 1));
  CHECK(scene.verdict() == "unsignalled? [blocks 1-3]");
  Signal& signal = add(scene, {.words = {flag}, .value = 1, .blocks = only(2)});
  CHECK(scene.verdict() == "exited-early? block 2");
  CHECK(signals_in(scene.view()) == "5: warp 0 of block 2");
  CHECK(finding_in(scene.view()).awaited == ReportedAwaited{.seen = 0, .wanted = 1});
  // Its own index may lead it past the line.
  signal.is_skipped = true;
  CHECK(scene.verdict() == "exited-early? block 2");
}

TEST_CASE("signals: a word that may have been reset gives only a candidate, and the line") {
  Sampled scene(4, 1);
  scene.put(0, {0}, waits_for(flag, 0, 1));
  add(scene, {.words = {flag}, .value = 1, .blocks = only(2)});
  add(scene, {.words = {flag}, .value = 0, .location = other_line, .blocks = only(0)});
  CHECK(scene.verdict() == "unsignalled? [block 2]");
  CHECK(finding_in(scene.view()).history.at(0).site.line == other_line);
}

TEST_CASE("signals: nobody is blamed for a word that has overshot, is read stale, or that no code writes") {
  Sampled overshot(3, 1), stale(3, 1), outside(3, 1);
  add(overshot.put(0, {0}, waits_for(flag, 9, 4)),
      {.effect = Signal::Effect::updates, .words = {flag}, .blocks = only(1)});
  ThreadState cached = waits_for(flag, 0, 1);
  cached.is_cached = true;
  cached.word = 0;
  stale.sample.words = {{.memory = Memory::device, .value = 1}};
  add(stale.put(0, {0}, cached), {.words = {flag}, .value = 1, .blocks = only(1)});
  outside.put(0, {0}, waits_for(flag, 0, 1)).put(1, {0}, waits_for(flag + 4, 0, 1, 2));
  add(outside, {.words = {flag + 4}, .value = 1, .blocks = only(0)}, {1});
  for (const auto& [scene, says] :
       {std::pair(&overshot, "is 9, past the 4"), {&stale, "reads a stale copy"}, {&outside, "no running kernel"}}) {
    CHECK(scene->verdict() == "unsignalled? ");
    CHECK(harness::has(finding_in(scene->view()).summary, says));
  }
}

TEST_CASE("signals: a cycle holds only those who signal each other") {
  Sampled scene(1, 3);
  scene.put(0, {0}, awaits_arrivals(full + 0x100, 3, 32, 32))
      .put(0, {1}, awaits_arrivals(empty + 8, 1, 32, 32))
      .put(0, {2}, awaits_arrivals(full + 8, 2, 32, 32));
  add(scene, arrival_in(full, span(32, 32), signal_line), {1});
  add(scene, arrival_in(empty, span(64, 32), other_line), {2});
  add(scene, arrival_in(full + 0x100, span(32, 32), 7), {1});
  CHECK(scene.verdict() == "cycle? [warp 1 of block 0; warp 2 of block 0]");
  CHECK(signals_in(scene.view()) == "6: warp 2 of block 0; 5: warp 1 of block 0");
  CHECK(harness::has(finding_in(scene.view()).advice, "k.cu:5 and k.cu:6 run once for every wait"));
}

TEST_CASE("signals: a count that all who can arrive do not reach is no cycle") {
  Sampled scene(1, 3);
  scene.put(0, {0}, awaits_arrivals(empty, 1, 96, 32)).put(0, {1, 2}, awaits_arrivals(full, 2, 1, 1));
  add(scene, arrival_in(full, only(0), signal_line), {1});
  add(scene, arrival_in(empty, span(32, 64), other_line), {2});
  CHECK(scene.verdict() == "miscounted? ");
  CHECK(finding_in(scene.view()).awaited ==
        ReportedAwaited{.memory = Memory::shared, .seen = 64, .wanted = 96, .phase = 0});
}

TEST_CASE("signals: lanes of one warp can hold a lock against each other") {
  Sampled scene(2, 1);
  ThreadState locking = waits_for(flag, 1, 0);
  locking.activity = ThreadActivity::locking;
  scene.put(0, {0}, locking).sample.blocks[0].groups[0].followers[2] = 0x8;
  add(scene, {.words = {flag}, .value = 0});
  CHECK(scene.verdict() == "exited-early? block 1");
  scene.sample.signals.reset();
  scene.launch.grid.x = 1;
  scene.launch.exited.clear();
  add(scene, {.words = {flag}, .value = 0}, {2});
  CHECK(scene.verdict() == "cycle? [thread 3 of block 0; threads 0-2, 4-31 of block 0]");
}

TEST_CASE("signals: threads that wait for their own block to get a lock do not hold it") {
  Sampled scene(3, 2);
  ThreadState locking = waits_for(flag, 1, 0);
  locking.activity = ThreadActivity::locking;
  for (const Index block : {1, 2})
    scene.put(block, {0}, locking)
        .put(block, {1}, {.activity = ThreadActivity::block_barrier, .location = 2, .address = 0});
  add(scene, {.words = {flag}, .value = 0}, {2});
  CHECK(scene.verdict() == "exited-early? block 0");
}

TEST_CASE("signals: the host is not blamed for a word that a plain store may write") {
  Sampled scene(3, 1);
  add(scene.put(0, {0}, waits_for(flag + 8, 0, 1)), {.words = {flag, 4, Addresses::open}, .is_doubtful = true});
  CHECK(scene.verdict() == "unsignalled? [blocks 1-2]");
  CHECK(signals_in(scene.view()).empty());
}

TEST_CASE("signals: kernels that wait for each other are one finding") {
  Sampled one(1, 1), other(1, 1);
  add(one.put(0, {0}, waits_for(flag, 0, 1)), {.words = {flag + 4}, .value = 1}, {1});
  add(other.put(0, {0}, waits_for(flag + 4, 0, 1, 2)), {.words = {flag}, .value = 1, .location = other_line}, {2});
  other.launch.name = "other";
  DeviceView view = one.view();
  view.launches.push_back(other.view().launches.front());
  CHECK(finding_in(view).kind == Kind::cycle);
  CHECK(signals_in(view) == "6: warp 0 of block 0 of other; 5: warp 0 of block 0");
}

TEST_CASE("signals: barriers are not proven to block each other while a warp that could come is running") {
  const auto at_barrier = [](Address number) {
    return ThreadState{.activity = ThreadActivity::block_barrier, .location = number, .address = number, .wanted = 64};
  };
  Sampled scene(1, 3);
  scene.put(0, {0}, at_barrier(1)).put(0, {1}, at_barrier(2)).put(0, {2}, {.location = 3});
  DeviceView view = scene.view();
  for (const Evidence evidence : {Evidence::executor, Evidence::live_sample, Evidence::dump}) {
    view.evidence = evidence;
    CHECK(verdict_of(diagnose({{view}})) == "runaway? warp 2 of block 0");
  }
}
