// The rules of diagnosis, on plain values.
#include "daemon/diagnosis/diagnose.hpp"

#include "daemon/diagnosis/runaway.hpp"
#include "instrumentation/states/waits.hpp"

#include "tests/system/harness.hpp"

using namespace warpdog;
using namespace std::chrono_literals;
using harness::text_of;

namespace {

// One kernel of 1024-thread blocks, on a device that holds four of them.
struct Scene {
  Scene(Index running, Index blocks) {
    snapshot.device = {"test", false, 2, 2048, 32, 100'000};
    Kernel& kernel = snapshot.kernels.emplace_back(Kernel{.name = "k", .grid = {blocks, 1, 1}, .block = {1024, 1, 1}});
    for (Index block = 0; block < running; ++block) kernel.running[block] = {1024};
    kernel.not_started = span(running, blocks - running);
  }

  Wait& wait(Primitive primitive, std::initializer_list<Index> blocks, const Ranges& awaited) {
    Wait& added = snapshot.waits.emplace_back(
        Wait{.primitive = primitive, .site = {"k.cu", static_cast<Index>(snapshot.waits.size())}});
    for (const Index block : blocks) added.waiters.push_back({.block = block, .sm = block % 2, .whole_block = true});
    added.closed = added.needs_all = !awaited.empty();
    if (added.closed) added.parties = {{0, awaited}};
    return added;
  }

  void exit(Index block) {
    snapshot.kernels[0].running.erase(block);
    snapshot.kernels[0].exited += block;
  }

  // Nothing moves for this long.
  void pass(Duration time) {
    snapshot.job_silent = time;
    for (Wait& each : snapshot.waits) each.waited = each.quiet = time;
    for (auto& [block, resident] : snapshot.kernels[0].running) resident.silent = time;
  }

  void beat(Index block) { snapshot.job_silent = snapshot.kernels[0].running.at(block).silent = 0s; }

  // Such as "cycle: block 1"; candidates are in brackets, and what is inferred has a question mark.
  [[nodiscard]] std::string verdict() const {
    std::string text;
    for (const auto& [finding, waits] : diagnose(snapshot, 30s))
      text += std::string(text.empty() ? "" : ", ") + std::string(name_of(finding.kind)) +
              (finding.proven ? ": " : "? ") + text_of(finding.culprits) +
              (finding.candidates.empty() ? "" : "[" + text_of(finding.candidates) + "]");
    return text;
  }

  Snapshot snapshot;
};

constexpr Primitive barrier = Primitive::grid_barrier, lock = Primitive::mutex;

}  // namespace

TEST_CASE("diagnose: blocks have no room only if stuck blocks fill every SM") {
  Scene full(4, 6);
  full.wait(barrier, {0, 1, 2, 3}, span(4, 2));
  CHECK(full.verdict() == "never-scheduled: blocks 4-5");

  Scene one_may_leave(4, 6);
  one_may_leave.wait(barrier, {0, 1, 2}, span(4, 2));
  CHECK(one_may_leave.verdict().empty());

  Scene held_by_a_stranger(3, 4);
  held_by_a_stranger.wait(barrier, {0, 1, 2}, only(3));
  CHECK(held_by_a_stranger.verdict().empty());
  held_by_a_stranger.pass(30s);
  CHECK(held_by_a_stranger.verdict() == "never-scheduled? block 3");
}

TEST_CASE("diagnose: the room is no cause when those who hold it are victims") {
  Scene scene(4, 6);
  scene.snapshot.kernels[0].not_started -= only(4);
  scene.exit(4);
  scene.wait(lock, {0, 1}, only(4));
  scene.wait(barrier, {2, 3}, only(5));
  CHECK(scene.verdict() == "exited-early: block 4");
  CHECK(diagnose(scene.snapshot, 30s).at(0).waits.size() == 2);
}

TEST_CASE("diagnose: slow is not dead however far down the chain") {
  Scene scene(3, 3);
  scene.wait(barrier, {0}, only(1));
  scene.wait(lock, {1}, only(2));
  scene.pass(29s);
  CHECK(scene.verdict().empty());
  scene.pass(1h);
  CHECK(scene.verdict() == "runaway? block 2");
  scene.beat(2);
  CHECK(scene.verdict().empty());
}

TEST_CASE("diagnose: silence must be everybody's") {
  Scene scene(4, 4);
  scene.wait(barrier, {0, 1}, span(2, 2));
  scene.pass(1min);
  CHECK(scene.verdict() == "runaway? [blocks 2-3]");
  scene.beat(3);
  CHECK(scene.verdict().empty());
}

TEST_CASE("diagnose: one exit proves a barrier dead but not a semaphore") {
  Scene scene(3, 3);
  scene.exit(1);
  Wait& wait = scene.wait(barrier, {0}, span(1, 2));
  CHECK(scene.verdict() == "exited-early: block 1");
  wait.needs_all = false;
  CHECK(scene.verdict().empty());
  scene.exit(2);
  CHECK(scene.verdict() == "exited-early: blocks 1-2");
}

TEST_CASE("diagnose: an open wait is never proven and any progress excuses it") {
  Scene scene(2, 2);
  scene.wait(Primitive::predicate, {0}, {});
  scene.pass(1min);
  CHECK(scene.verdict() == "unsignalled? [block 1]");
  scene.beat(1);
  CHECK(scene.verdict().empty());
}

TEST_CASE("diagnose: an open wait in a grid that is too large may as well be for the host") {
  Scene scene(4, 6);
  scene.wait(Primitive::predicate, {0, 1, 2, 3}, {});
  scene.pass(1min);
  CHECK(scene.verdict() == "never-scheduled? [blocks 4-5]");
}

TEST_CASE("diagnose: a stray is named only when the rest have all gone the other way") {
  Scene scene(4, 4);
  scene.wait(barrier, {3}, span(0, 3));
  Wait& majority = scene.wait(barrier, {0, 1}, span(2, 2));
  CHECK(scene.verdict() == "cycle: [blocks 0-1, 3]");
  majority.waiters.push_back({.block = 2, .whole_block = true});
  majority.parties = {{0, only(3)}};
  CHECK(scene.verdict() == "cycle: block 3");
}

TEST_CASE("diagnose: one cause is one finding and two are two") {
  Scene scene(4, 4);
  scene.exit(3);
  scene.wait(barrier, {0}, only(3));
  scene.wait(lock, {1}, only(3));
  CHECK(scene.verdict() == "exited-early: block 3");
  scene.wait(lock, {2}, only(2));
  CHECK(scene.verdict() == "exited-early: block 3, cycle: block 2");
}

TEST_CASE("diagnose: a block that may be an unlisted waiter is not called a runaway") {
  Scene scene(2, 2);
  scene.wait(barrier, {0}, only(1));
  scene.pass(1min);
  scene.snapshot.has_all_waiters = false;
  CHECK(scene.verdict() == "runaway? [block 1]");
  scene.snapshot.job_silent = 0s;
  CHECK(scene.verdict().empty());
}

TEST_CASE("diagnose: a runaway gets a line only from its own kernel") {
  Snapshot picture;
  for (const char* name : {"other()", "away()"}) {
    picture.waits.push_back(
        {.kernel = picture.kernels.size(), .primitive = Primitive::loop, .site = {name, 1}, .waiters = {{.block = 1}}});
    picture.kernels.push_back({.name = name, .grid = {2, 1, 1}, .block = {32, 1, 1}});
  }
  const auto file_for = [&](const char* kernel) {
    Finding finding{.kind = Kind::runaway,
                    .kernel = kernel,
                    .grid = {2, 1, 1},
                    .block = {32, 1, 1},
                    .site = {"wait", 1},
                    .culprits = {{{only(1), {2, 1, 1}}}}};
    locate_runaway(finding, {picture});
    return finding.site.file;
  };
  CHECK(file_for("away()") == "away()");
  CHECK(file_for("unknown") == "wait");
}

TEST_CASE("diagnose: a site is the user's, wherever the user's files are") {
  const Site in_cuda{"/usr/local/cuda/include/cccl/cuda/atomic", 9};
  for (const char* file : {"/usr/src/app/k.cu", "/home/me/include/cuda_utils.cuh"})
    CHECK(states::users_line({in_cuda, {file, 2}, {file, 4}}) == Site{file, 2});
}
