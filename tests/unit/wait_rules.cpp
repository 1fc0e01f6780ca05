// Whom each kind of wait waits for, on plain values.
#include "tests/unit/scene.hpp"

using namespace scenes;

namespace {

using Activity = ThreadActivity;

std::string basis_of(const DeviceView& view) { return word_report(diagnose({{view}}), {{}}).findings.at(0).basis; }

ThreadState polls(Index seen, Index wanted) {
  return {.activity = Activity::polling,
          .location = 1,
          .address = 0x1000,
          .seen = seen,
          .wanted = wanted,
          .ends_when = Comparison::equal};
}

ThreadState at_barrier(std::size_t line, Address number = 0, std::optional<Index> threads = {}) {
  return {.activity = Activity::block_barrier, .location = line, .address = number, .wanted = threads};
}

ThreadState at_mbarrier(Mbarrier contents) {
  return {.activity = Activity::mbarrier, .location = 1, .address = 0x400, .wanted = 0, .mbarrier = contents};
}

}  // namespace

TEST_CASE("rules: a barrier's member without a note is blamed only if the notes explain the count") {
  Board board(4, 4);
  board.exit(2);
  board.exit(3);
  auto& barrier = std::get<BarrierState>(board.barrier({0, 1}, span(2, 2)).state);
  barrier.recorded = span(0, 2);
  CHECK(board.verdict() == "exited-early: blocks 2-3");
  barrier.counted = 3;
  CHECK(board.verdict() == "exited-early: [blocks 2-3]");
}

TEST_CASE("rules: waiters that see one barrier differently blame nobody") {
  Board board(2, 2);
  board.barrier({0}, only(1));
  BoardWait& second = board.barrier({1}, only(0));
  second.id = board.view.waits[0].id;
  std::get<BarrierState>(second.state).round = 2;
  CHECK(board.verdict() == "miscounted: ");
  CHECK(harness::has(basis_of(board.view), "different rounds"));
  std::get<BarrierState>(second.state).member_count = 3;
  CHECK(harness::has(basis_of(board.view), "disagree about who the members are"));
}

TEST_CASE("rules: a latch blames the absent only if just their counts are missing") {
  Board board(3, 3);
  board.exit(1);
  board.exit(2);
  auto& latch = std::get<LatchState>(board.wait(Primitive::latch, {0}, LatchState{3, 1, only(0), true, true}).state);
  CHECK(board.verdict() == "exited-early: blocks 1-2");
  latch.count = 2;
  CHECK(board.verdict() == "exited-early: [blocks 1-2]");
  latch.only_grid_counts = false;
  CHECK(board.verdict().empty());
}

TEST_CASE("rules: a lock that was not read, or that a predicate only tries, proves nothing") {
  Board board(2, 2);
  board.exit(1);
  BoardWait& wait = board.mutex({0}, 1);
  CHECK(board.verdict() == "exited-early: block 1");
  wait.primitive = Primitive::wait_until;
  CHECK(board.verdict().empty());
  wait.primitive = Primitive::mutex;
  wait.state = {};
  CHECK(board.verdict().empty());
}

TEST_CASE("rules: a turnstile's mapping says which block is due") {
  using Member = TurnstileState::Member;
  using Mapping = TurnstileState::Mapping;
  const auto verdict_for = [](Mapping mapping, const Member& due, std::uint64_t asked_by_block_0 = 0) {
    Board board(4, 4);
    board.exit(2);
    board.exit(3);
    board.wait(Primitive::turnstile, {0, 1}, TurnstileState{mapping, 0, 8, 1, 2, {due}, {{0, asked_by_block_0}}});
    return board.verdict();
  };
  const Member drawn{2, Member::Stage::has_ticket, Actor{0, 3}};
  CHECK(verdict_for(Mapping::by_block, drawn) == "exited-early: block 2");
  CHECK(verdict_for(Mapping::by_ticket, drawn) == "exited-early: block 3");
  CHECK(verdict_for(Mapping::by_choice, drawn).empty());
  CHECK(verdict_for(Mapping::by_choice, {2, Member::Stage::holding, Actor{0, 3}}) == "exited-early: block 3");
  CHECK(verdict_for(Mapping::by_worker, {.index = 2, .worker = 0}, 4) == "exited-early: logical block 2");
  CHECK(verdict_for(Mapping::by_worker, {.index = 2, .worker = 3}) == "exited-early: block 3");
}

TEST_CASE("rules: a word that each block wants another value of is a turn") {
  const auto verdict_at = [](Index seen) {
    Sampled sampled(6, 1);
    for (Index block = 3; block < 6; ++block) sampled.put(block, {0}, polls(seen, block));
    return sampled.verdict();
  };
  CHECK(verdict_at(1) == "exited-early? block 1");
  CHECK(verdict_at(9) == "unsignalled? ");
}

TEST_CASE("rules: a counter blames the absent only if just their arrivals are missing") {
  const auto verdict_at = [](Index seen) {
    Sampled sampled(4, 1);
    return sampled.put(0, {0}, polls(seen, 4)).put(2, {0}, polls(seen, 4)).verdict();
  };
  CHECK(verdict_at(2) == "exited-early? blocks 1, 3");
  CHECK(verdict_at(3) == "unsignalled? [blocks 1, 3]");
}

TEST_CASE("rules: words that follow the block's index are entries of an array") {
  Sampled sampled(5, 1);
  sampled.sample.arrays = {0x1000};
  for (Index block = 3; block < 5; ++block) sampled.put(block, {0}, {Activity::polling, 1, 0x1000 + 8 * (block - 1)});
  CHECK(sampled.verdict() == "exited-early? block 2");
}

TEST_CASE("rules: a spin lock's holder is who has signed it, or who was seen to take it") {
  Sampled signed_lock(5, 1), taken(5, 1);
  taken.sample.words = {{"lock", LastWrite{Actor{0, 4, 7}, {}, true}}};
  for (Index block = 0; block < 2; ++block) {
    signed_lock.put(block, {0}, {.activity = Activity::locking, .address = 0x1000, .seen = 4, .written = block + 1});
    taken.put(block, {0}, {.activity = Activity::locking, .address = 0x1000, .word = 0});
  }
  CHECK(signed_lock.verdict() == "exited-early? block 3");
  CHECK(taken.verdict() == "exited-early? thread 7 of block 4");
}

TEST_CASE("rules: a barrier that all have reached holds nobody, and of two the smaller side has strayed") {
  CHECK(Sampled(1, 3).put(0, {0, 1}, at_barrier(1)).put(0, {2}, at_barrier(2)).verdict() ==
        "runaway? warp 2 of block 0; warps 0-1 of block 0");
  CHECK(Sampled(1, 3).put(0, {0, 1}, at_barrier(1)).put(0, {2}, at_barrier(2, 5, 96)).verdict() ==
        "divergent-barrier? warp 2 of block 0");
}

TEST_CASE("rules: a named barrier blames exited warps only if they make up its count") {
  CHECK(Sampled(1, 3).put(0, {0, 1}, at_barrier(1, 1, 96)).verdict() == "exited-early: warp 2 of block 0");
  CHECK(Sampled(1, 3).put(0, {0, 1}, at_barrier(1, 1, 128)).verdict() == "miscounted: ");
}

TEST_CASE("rules: an mbarrier waits for arrivals, then for bytes, and not once its phase is over") {
  CHECK(Sampled(1, 2).put(0, {0}, at_mbarrier({64, 32})).verdict() == "exited-early? warp 1 of block 0");
  CHECK(Sampled(1, 2).put(0, {0}, at_mbarrier({64, 5})).verdict() == "unsignalled? [warp 1 of block 0]");
  CHECK(Sampled(1, 1).put(0, {0}, at_mbarrier({1, 0, 48})).verdict() == "miscounted? ");
  CHECK(Sampled(1, 1).put(0, {0}, at_mbarrier({1, 1, 0, 1})).verdict() == "runaway? block 0");
}

TEST_CASE("rules: blocks that a dump lacks have not started only if they are last and have no room") {
  const auto verdict_with = [](Index sms) {
    Sampled sampled(3, 32);
    DeviceView view = sampled.put(0, {0}, polls(2, 3)).put(1, {0}, polls(2, 3)).view();
    view.evidence = Evidence::dump;
    view.device = {"test", false, sms, 1024, 32, 100'000};
    view.launches[0].exited = {};
    return diagnose({{view}}).graph.launches[0].not_started;
  };
  CHECK(verdict_with(2) == only(2));
  CHECK(verdict_with(3).empty());
}
