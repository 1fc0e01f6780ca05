#include "tools/cli/ask.hpp"

#include <fstream>

#include <warpdog/detail/link.hpp>

#include "daemon/watch/watchdog.hpp"
#include "instrumentation/system/files.hpp"

namespace warpdog {

std::vector<std::string> running_watchdogs() {
  std::set<std::string> names = {layout::chosen_socket()};
  std::ifstream sockets("/proc/net/unix");
  if (std::getenv(layout::socket_variable) == nullptr)
    for (std::string word; sockets >> word;)
      if (word.starts_with(socket_prefix)) names.insert(word);
  std::erase_if(names, [](const std::string& name) { return !detail::connect_to(name); });
  return {names.begin(), names.end()};
}

std::optional<std::string> ask(const std::string& socket, layout::request what, const std::string& about) {
  const detail::descriptor connection = detail::connect_to(socket);
  layout::hello request{what};
  layout::write_text(request.job, about);
  if (send(connection.get(), &request, sizeof request, MSG_NOSIGNAL) != sizeof request) return std::nullopt;

  const int patience_ms = what == layout::status_request ? 5000 : 300'000;
  std::string answer;
  std::array<char, 65536> chunk{};
  for (pollfd event{connection.get(), POLLIN, 0}; answer.size() < largest_file && poll(&event, 1, patience_ms) == 1;) {
    const ssize_t size = read(connection.get(), chunk.data(), chunk.size());
    if (size <= 0) return answer.empty() ? std::nullopt : std::optional(answer);
    answer.append(chunk.data(), static_cast<std::size_t>(size));
  }
  return std::nullopt;
}

}  // namespace warpdog
