// Programs that misuse the socket or their board harm nobody.
#include <fmt/core.h>

#include <csignal>
#include <random>
#include <span>
#include <thread>

#include <warpdog/detail/board_file.hpp>
#include <warpdog/layout/access.hpp>
#include <warpdog/layout/objects.hpp>

#include "tests/system/harness.hpp"

using namespace harness;
using namespace warpdog;
using layout::word;

namespace {

// A watchdog that only reports, around a command that tells its socket.
class Host {
 public:
  Host() : socket(running.await("\n")) { socket.pop_back(); }

  Outcome finish() {
    kill(running.id(), SIGTERM);
    return running.finish();
  }

  Running running{watched({"sh", "-c", "echo $WARPDOG_SOCKET; exec sleep 100"},
                          {"--on-stall", "report", "--stall-timeout", "1ms"})};
  std::string socket;
};

// Answers commands as a kernel would, but with nonsense that passes the checksums.
class Impostor {
 public:
  Impostor(layout::board& board, unsigned seed) : board_(board), random_(seed) {
    board_.machine = {0, 0, any_index(), any_index(), any_index(), any_index(), "x"};
    for (Index i = 1; i < 9; ++i) {
      board_.objects[i] = {
          word{i} << 32, static_cast<layout::kind>(i), any_index(), any_index(), any_index(), any_index() % 2, 0, {}};
      std::ranges::fill(board_.objects[i].name, '\x1b');
    }
    for (layout::answer& answer : answers_) {
      const word type = 3 + random_() % 8;
      answer = {0,
                actor(),
                any(),
                layout::reply::type::put(type) | any_index() | 1,
                any(),
                (type < 9 ? type : random_() % 9) << 32,
                any(),
                any(),
                any_index() | word{any_index()} << 32,
                any(),
                any_index() | word{0x10001} << 32,
                (1 + random_() % 1024) | word{0x10001} << 32,
                0};
    }
  }

  void serve() {
    const word command = layout::read(board_.command);
    layout::write(board_.pulse, board_.pulse + 3'000'000);
    if (command == board_.done) return;
    for (layout::answer& answer : answers_) {
      answer.call = layout::command::serial::get(command);
      answer.checksum = 0;
      for (const word part : std::span(&answer.call, layout::answer_words - 1))
        answer.checksum = layout::mix(answer.checksum, part);
      board_.answers[board_.answers_begun % layout::max_answers] = answer;
      layout::write(board_.answers_begun, board_.answers_begun + 1);
    }
    if (board_.run_count == 0)
      for (word item = 0; item < 8; ++item)
        for (const word offset : {0U, 1U, 2U, 3U, 32U, 34U, 64U, 65U, 66U})
          board_.runs[board_.run_count++] = {layout::position::index::put(item) | offset,
                                             random_() % 2 == 0 ? actor() : any()};
    layout::write(board_.done, command);
    ++served;
  }

  int served = 0;

 private:
  word any() { return random_() % 4 != 0 ? random_() % 12 : random_() >> random_() % 64; }
  Index any_index() { return static_cast<Index>(any()); }
  word actor() {
    return layout::actor::watch::put(2) | layout::actor::block::put(random_() % 3) |
           (random_() % 2 == 0 ? 1 : layout::actor::whole_block);
  }

  layout::board& board_;
  std::mt19937_64 random_;
  std::array<layout::answer, 12> answers_{};
};

}  // namespace

TEST_CASE("a board that is not what it should be is refused with a reason") {
  Host host;
  const auto check_refused = [&](int board, layout::hello hello, const std::string& reason) {
    const detail::descriptor link = detail::hand_over(board, host.socket, hello);
    REQUIRE(link);
    host.running.await(reason);
  };
  const detail::descriptor unsealed(memfd_create("board", MFD_ALLOW_SEALING));
  check_refused(unsealed.get(), {}, "its board is not sealed");
  REQUIRE(fcntl(unsealed.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0);
  check_refused(unsealed.get(), {}, "its board has the wrong size");
  const detail::board_file file;
  check_refused(file.fd(), {0, 1}, "it has sent no board");
  check_refused(file.fd(), {layout::board_magic, 2}, "it speaks protocol 2");
  file.board().version = 99;
  check_refused(file.fd(), {}, "its board is not of version 1");
  CHECK(host.finish().code == -SIGTERM);
}

TEST_CASE("boards full of nonsense neither crash the watchdog nor reach the terminal") {
  Host host;
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO(seed);
    const detail::board_file file;
    Impostor impostor(file.board(), seed);
    const detail::descriptor link = detail::hand_over(file.fd(), host.socket);
    REQUIRE(link);
    for (int waits = 0; impostor.served < 14 && waits < 20'000; ++waits) {
      impostor.serve();
      std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
    REQUIRE(impostor.served == 14);
  }
  const Outcome outcome = host.finish();
  CHECK(outcome.code == 124);
  CHECK(outcome.report.findings.size() > 50);
  CHECK_FALSE(has(outcome.err, "\x1b"));
}
