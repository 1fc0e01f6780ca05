#include "tools/cli/ask.hpp"

#include <spdlog/spdlog.h>

#include <fstream>

#include <warpdog/detail/link.hpp>

#include "daemon/report/json.hpp"
#include "daemon/report/wording/phrases.hpp"
#include "daemon/watch/watchdog.hpp"
#include "instrumentation/system/files.hpp"

namespace warpdog {

std::vector<std::string> running_watchdogs() {
  std::set<std::string> names = {layout::chosen_socket()};
  std::ifstream sockets("/proc/net/unix");
  if (std::getenv(layout::socket_variable) == nullptr)
    for (std::string word; sockets >> word;)
      if (word.starts_with(socket_prefix)) names.insert(word);
  std::erase_if(names, [](const std::string& name) {
    const detail::descriptor connection = detail::connect_to(name);
    const pid_t watchdog = detail::trusted_peer(connection.get()).value_or(0);
    const bool is_stopped = connection && Process(watchdog).is_stopped();
    if (is_stopped) spdlog::warn("the watchdog at {} is left out: process {} is stopped", printable(name), watchdog);
    return !connection || is_stopped;
  });
  return {names.begin(), names.end()};
}

std::optional<std::string> ask(const std::string& socket, layout::request what, const std::string& about) {
  const detail::descriptor connection = detail::connect_to(socket);
  layout::hello request{what};
  layout::write_text(request.job, about);
  if (send(connection.get(), &request, sizeof request, MSG_NOSIGNAL) != sizeof request) return std::nullopt;

  const auto answer = read_to_the_end(connection, std::chrono::seconds(what == layout::status_request ? 5 : 300));
  return answer == "" ? std::nullopt : answer;
}

void pass_up(const std::string& socket, const Report& report) {
  const MemoryFile file;
  std::ofstream(file.path) << to_json(report);
  detail::hand_over(file.file.get(), socket, {nested_report_magic});
}

}  // namespace warpdog
