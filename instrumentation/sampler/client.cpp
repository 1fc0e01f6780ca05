#include "instrumentation/sampler/client.hpp"

#include <sys/wait.h>

#include <thread>

#include "instrumentation/sampler/handshake.hpp"
#include "instrumentation/system/environment.hpp"
#include "instrumentation/system/spawn.hpp"

namespace warpdog::sampler {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr AnswerSize largest_answer = AnswerSize{1} << 31;
constexpr auto time_for_a_rescue = 3s;

NoSample failure(std::string how) { return NoSample({.kind = Gap::Kind::sampler_failed, .quote = std::move(how)}); }

}  // namespace

std::filesystem::path parts_directory() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/warpdog";
}

Client::Client(const Target& target, const std::atomic<bool>& is_called_off) : is_called_off_(is_called_off) {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  socket_ = detail::descriptor(ends[0]);
  const detail::descriptor its_end(ends[1]), nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  // The driver loads its debugger's library by name, and a daemon need not have the program's search path.
  const std::string path = target.driver.parent_path().string() + ":" + environment("LD_LIBRARY_PATH");
  try {
    // It may outlive warpdog, and must not keep anybody waiting for the end of warpdog's output.
    id_ = spawn(
        {"env", "LD_LIBRARY_PATH=" + path.substr(0, path.find_last_not_of(':') + 1),
         parts_directory() / sampler_program, target.helper, target.driver},
        {.descriptors = {{STDIN_FILENO, its_end.get()}, {STDOUT_FILENO, nowhere.get()}, {STDERR_FILENO, nowhere.get()}},
         .has_own_group = true});
  } catch (const std::system_error& error) {
    throw failure(error.what());
  }
}

// A sampler is never killed: one that the driver keeps waiting must still detach once it is let in.
Client::~Client() {
  if (id_ != 0) std::thread([id = id_] { TEMP_FAILURE_RETRY(waitpid(id, nullptr, 0)); }).detach();
}

void Client::receive(void* into, std::size_t size, Gap::Kind if_late, std::chrono::nanoseconds patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  for (std::size_t done = 0; done < size;) {
    if (is_called_off_ || Clock::now() > deadline) throw NoSample({.kind = if_late, .quote = "it does not answer"});
    if (pollfd event{socket_.get(), POLLIN, 0}; poll(&event, 1, 20) != 1) continue;
    const ssize_t count = recv(socket_.get(), static_cast<char*>(into) + done, size - done, 0);
    if (count <= 0) {
      release();
      throw failure("it has ended before its time");
    }
    done += static_cast<std::size_t>(count);
  }
}

void Client::await_turn() {
  char word = 0;
  receive(&word, 1, Gap::Kind::sampler_failed, longest_wait_for_turn);
}

api::U64 Client::attach() {
  Greeting greeting;
  receive(&greeting, sizeof greeting, Gap::Kind::attach_unanswered);
  switch (greeting.trouble) {
    case Greeting::Trouble::none: return greeting.devices;
    case Greeting::Trouble::no_interface: throw NoSample({Gap::Kind::no_debugger_interface});
    case Greeting::Trouble::untried_version:
      throw NoSample({.kind = Gap::Kind::untried_driver, .other = greeting.code});
    case Greeting::Trouble::refused: throw NoSample({.kind = Gap::Kind::attach_refused, .other = greeting.code});
    case Greeting::Trouble::program_gone: break;
  }
  throw failure("it cannot reach the program");
}

Answer Client::ask(const Request& request) {
  send(socket_.get(), &request, sizeof request, MSG_NOSIGNAL);
  AnswerSize size = 0;
  receive(&size, sizeof size, Gap::Kind::sampler_failed);
  if (size > largest_answer) throw failure("its answer is too large");
  Answer answer(size);
  receive(answer.data(), size, Gap::Kind::sampler_failed);
  return answer;
}

void Client::release() {
  socket_ = detail::descriptor();
  int status = 0;
  for (const Clock::time_point deadline = Clock::now() + longest_answer; waitpid(id_, &status, WNOHANG) == 0;) {
    if (Clock::now() > deadline) throw failure("it does not detach");
    std::this_thread::sleep_for(2ms);
  }
  id_ = 0;
  // The devices may stand until the program has freed them, and that time is no stall.
  if (WIFSIGNALED(status))
    for (const Clock::time_point end = Clock::now() + time_for_a_rescue; !is_called_off_ && Clock::now() < end;)
      std::this_thread::sleep_for(20ms);
}

}  // namespace warpdog::sampler
