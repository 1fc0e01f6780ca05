#include "instrumentation/interposer/stacks.hpp"

#include <execinfo.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include <warpdog/detail/quiet_thread.hpp>

#include "instrumentation/interposer/listener.hpp"
#include "instrumentation/interposer/python_stacks.hpp"
#include "instrumentation/system/threads.hpp"

namespace warpdog::interposer {
namespace {

using RecordKind = host::RecordHead::Kind;

constexpr std::size_t most_threads = 512, most_of_a_stack = std::size_t{64} << 10;

std::string text_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// The head of a thread's robust list lies in its pthread structure, which is how other threads can find that.
std::uint64_t pthread_of(pid_t thread) {
  const auto list_of = [](pid_t which) {
    std::uint64_t head = 0, size = 0;
    return syscall(SYS_get_robust_list, which, &head, &size) == 0 ? head : 0;
  };
  return list_of(thread) - list_of(0) + pthread_self();
}

// The kernel shows them for a thread that sleeps: its last two words.
host::Registers registers_in(const std::string& system_call) {
  host::Registers registers;
  std::istringstream words(system_call);
  for (std::string word; words >> word;)
    registers.sp = std::exchange(registers.pc, std::strtoull(word.c_str(), nullptr, 16));
  return registers.sp != 0 ? registers : host::Registers{};
}

class Answer {
 public:
  explicit Answer(int socket) : socket_(socket) {}

  void send_all(const DriverUse& use) const {
    send_record(RecordKind::maps, text_of("/proc/self/maps"));
    const PythonThreads python = python_threads();
    send_record(RecordKind::test, python.test);
    send_record(RecordKind::python, python.stacks);
    std::size_t threads = 0;
    std::error_code gone;
    for (std::filesystem::directory_iterator task("/proc/self/task", gone), end;
         !gone && task != end && threads++ < most_threads; task.increment(gone))
      send_thread(task->path(), use);
    for (const auto& [kernel, origin] : use.launches) {
      send_record(RecordKind::launch, kernel);
      send_record(RecordKind::launch_python, origin->python);
      send_record(RecordKind::launch_native,
                  {reinterpret_cast<const char*>(origin->native.data()), origin->native.size() * sizeof(void*)});
    }
  }

 private:
  void send_record(RecordKind kind, std::string_view bytes) const {
    const host::RecordHead head{kind, static_cast<std::uint32_t>(bytes.size())};
    if (send(socket_, &head, sizeof head, MSG_NOSIGNAL) != sizeof head ||
        send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) != static_cast<ssize_t>(bytes.size()))
      shutdown(socket_, SHUT_RDWR);
  }

  void send_thread(const std::filesystem::path& task, const DriverUse& use) const {
    const pid_t id = std::atoi(task.filename().c_str());
    std::string name = text_of(task / "comm");
    if (!name.empty()) name.pop_back();
    if (id != getpid() && is_helper_thread(name)) return;
    const std::string status = text_of(task / "stat");
    host::ThreadRecord record{registers_in(text_of(task / "syscall")), pthread_of(id), id,
                              status.find(") R", status.rfind(')')) != std::string::npos};
    layout::write_text(record.name, name);
    if (const auto call = use.calls.find(id); call != use.calls.end()) {
      layout::write_text(record.call, call->second.name);
      record.registers = call->second.registers;
    }
    std::string bytes(reinterpret_cast<const char*>(&record), sizeof record);
    bytes.resize(sizeof record + most_of_a_stack);
    // Unlike a plain read, this ends at memory that is not there.
    const ssize_t size =
        pread(memory_.get(), &bytes[sizeof record], most_of_a_stack, static_cast<off_t>(record.registers.sp));
    bytes.resize(sizeof record + static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    send_record(RecordKind::thread, bytes);
  }

  int socket_;
  detail::descriptor memory_{open("/proc/self/mem", O_RDONLY | O_CLOEXEC)};
};

}  // namespace

std::shared_ptr<const Origin> origin_of_this_call() {
  constexpr int deepest = 64;
  Origin origin{own_python_stack(), std::vector<void*>(deepest)};
  origin.native.resize(static_cast<std::size_t>(backtrace(origin.native.data(), deepest)));
  return std::make_shared<Origin>(std::move(origin));
}

std::string start_stack_server(std::function<DriverUse()> driver_use) {
  Listener listener("stacks");
  std::string name = listener.name();
  if (name.empty()) return name;
  detail::quiet_thread([own = std::move(listener), use = std::move(driver_use)] {
    const timeval patience{2, 0};
    while (const std::optional<detail::descriptor> peer = own.accept(-1))
      if (*peer && setsockopt(peer->get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0)
        Answer(peer->get()).send_all(use());
  }).detach();
  return name;
}

}  // namespace warpdog::interposer
