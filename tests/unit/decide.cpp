// When warpdog acts, on plain values.
#include "tests/unit/scene.hpp"

using namespace scenes;

namespace {

// Such as "warn runaway".
std::string decided(std::vector<DeviceView> views, const Policy& policy = {}) {
  constexpr auto responses = std::to_array<Named<Response>>({{Response::suppress, "suppress"},
                                                             {Response::suspect, "suspect"},
                                                             {Response::warn, "warn"},
                                                             {Response::report, "report"},
                                                             {Response::recover, "recover"},
                                                             {Response::abort, "abort"}});
  const Diagnosis diagnosis = diagnose({std::move(views)}, policy.diagnosis_options());
  std::string text;
  for (const Decision& decision : decide(diagnosis, policy)) {
    const Finding& finding = diagnosis.findings[decision.finding];
    text += std::string(text.empty() ? "" : ", ") + std::string(name_in(responses, decision.response)) + " " +
            std::string(std::holds_alternative<LongRun>(finding.details) ? "the launch" : name_of(finding.kind));
  }
  return text;
}

Board deadlocked() {
  Board board(2, 2);
  board.exit(1);
  board.barrier({0}, only(1));
  return board;
}

DeviceView silent_for(Duration time) {
  Board board(2, 2);
  board.barrier({0}, only(1));
  board.pass(time);
  return board.view;
}

DeviceView running_for(Duration time, std::optional<Duration> without_progress = {}) {
  return logged(Board(2, 2).launch(), time, without_progress);
}

DeviceView polling_for(Duration time, Motion motion, bool is_sealed) {
  DeviceView view = Sampled(2, 32).put(0, {0}, {ThreadActivity::polling, 3, 0x100}).view();
  std::tie(view.silent, view.motion, view.is_sealed) = std::tie(time, motion, is_sealed);
  return view;
}

}  // namespace

TEST_CASE("decide: a proof is acted on at once, in the way that was asked for") {
  Board board = deadlocked();
  CHECK(decided({board.view}) == "abort exited-early");
  CHECK(decided({board.view}, {.on_stall = OnStall::report}) == "report exited-early");
  CHECK(decided({board.view}, {.on_stall = OnStall::recover}) == "abort exited-early");
  board.view.waits[0].waiters[0].recoverable = true;
  CHECK(decided({board.view}, {.on_stall = OnStall::recover}) == "recover exited-early");
  CHECK(decided({polling_for(0s, Motion::frozen, true)}) == "abort exited-early");
}

TEST_CASE("decide: without a timeout nothing but a proof is an error, however long it lasts") {
  for (const OnStall on_stall : {OnStall::abort, OnStall::recover, OnStall::report}) {
    const Policy policy{.on_stall = on_stall};
    CHECK(decided({silent_for(900ms)}, policy).empty());
    CHECK(decided({silent_for(29s)}, policy) == "suspect runaway");
    CHECK(decided({silent_for(30s)}, policy) == "warn runaway");
    CHECK(decided({silent_for(1000h), running_for(1000h)}, policy) == "warn runaway");
    CHECK(decided({running_for(59s)}, policy) == "suspect the launch");
    CHECK(decided({running_for(1000h)}, policy) == "warn the launch");
    CHECK(decided({polling_for(1000h, Motion::frozen, false)}, policy) == "warn exited-early");
    CHECK(decided({polling_for(1000h, Motion::circling, true)}, policy) == "warn exited-early");
  }
}

TEST_CASE("decide: a stall timeout ends an inferred stall when it has passed, and takes the warning's place") {
  const Policy patient{.stall_timeout = 1h}, both{.stall_timeout = 1h, .stall_warning = 1min};
  CHECK(decided({silent_for(59min)}, patient) == "suspect runaway");
  CHECK(decided({silent_for(59min)}, both) == "warn runaway");
  CHECK(decided({silent_for(1h)}, both) == "abort runaway");
  CHECK(decided({silent_for(300ms)}, {.stall_timeout = 300ms}) == "abort runaway");
  CHECK(decided({running_for(2h)}, patient) == "warn the launch");
  CHECK(decided({polling_for(0s, Motion::circling, true)}, patient).empty());
  CHECK(decided({polling_for(0s, Motion::circling, true)}, {.ends_livelocks_at_once = true}) == "abort exited-early");
}

TEST_CASE("decide: progress excuses a kernel from the general timeout, but not from one that names it") {
  const DeviceView busy = running_for(1h, 10ms);
  CHECK(decided({busy}).empty());
  CHECK(decided({busy}, {.kernel_timeouts = {{"", 1s}}}).empty());
  CHECK(decided({busy}, {.kernel_timeouts = {{"k", 1s}}}) == "abort the launch");
  CHECK(decided({running_for(1s)}, {.kernel_timeouts = {{"", 1s}}}) == "abort the launch");
  CHECK(decided({running_for(1h)}, {.kernel_timeouts = {{"k", std::nullopt}, {"", 1s}}}).empty());
}

TEST_CASE("decide: a kernel timeout is told through the evidence that knows most") {
  const Policy policy{.kernel_timeouts = {{"", 2s}}};
  const DeviceView sample = polling_for(0s, Motion::unknown, false);
  CHECK(decided({running_for(2s), sample}, policy) == "abort exited-early");
  CHECK(decided({running_for(2s), sample, silent_for(2s)}, policy) == "abort runaway");
  DeviceView other = running_for(2s);
  other.launches[0].name = "other";
  CHECK(decided({other, silent_for(2s)}, policy) == "suspect runaway, abort the launch");
}

TEST_CASE("decide: a starved waiter or a queued grid is only warned of, unless starving is to fail") {
  Board starving(2, 2), queued(3, 4);
  starving.wait(Primitive::wait_until, {0}).overtaken = 100;
  starving.pass(1min);
  starving.beat(1);
  queued.launch().occupancy = {2};
  queued.barrier({0, 1, 2}, only(3));
  queued.pass(1min);
  CHECK(decided({queued.view}, {.stall_timeout = 1s}) == "warn never-scheduled");
  CHECK(decided({starving.view}, {.stall_timeout = 1s}) == "warn starved");
  CHECK(decided({starving.view}, {.stall_timeout = 1h}).empty());
  CHECK(decided({starving.view}, {.starving_is_a_stall = true}) == "report starved");
  CHECK(decided({starving.view}, {.stall_timeout = 1s, .starving_is_a_stall = true}) == "abort starved");
  CHECK(decided({starving.view}, {.stall_timeout = 1h, .stall_warning = 1s, .starving_is_a_stall = true}) ==
        "warn starved");
}

TEST_CASE("decide: what is suppressed is left alone, unless it cannot go on") {
  const Policy policy{.suppressions = {parse_suppression("*@k.cu:1")}};
  CHECK(decided({deadlocked().view}, policy) == "suppress exited-early");
  CHECK(decided({silent_for(2s)}, policy).empty());
  Board split(1, 1);
  BoardWait& wait = split.wait(Primitive::checked_barrier, {0}, Divergence{1, true});
  CHECK(decided({split.view}, policy) == "suppress divergent-barrier");
  wait.state = Divergence{1, false};
  CHECK(decided({split.view}, policy) == "abort divergent-barrier");
}

TEST_CASE("decide: to suppress runaways leaves the kernel timeout in force for stalls of other kinds") {
  const Policy policy{.kernel_timeouts = {{"", 2s}}, .suppressions = {parse_suppression("runaway")}};
  CHECK(decided({running_for(2s)}, policy) == "suppress the launch");
  CHECK(decided({running_for(2s), polling_for(0s, Motion::unknown, false)}, policy) == "abort exited-early");
}

TEST_CASE("decide: if one stall cannot be recovered from, none is") {
  Board recoverable = deadlocked();
  recoverable.view.waits[0].waiters[0].recoverable = true;
  CHECK(decided({recoverable.view, deadlocked().view}, {.on_stall = OnStall::recover}) ==
        "abort exited-early, abort exited-early");
}
