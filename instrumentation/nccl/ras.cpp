#include "instrumentation/nccl/ras.hpp"

#include <fmt/core.h>
#include <netinet/in.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include <warpdog/detail/parse.hpp>

#include "instrumentation/system/files.hpp"

namespace warpdog::nccl {
namespace {

constexpr std::uint16_t usual_port = 28028;
constexpr std::chrono::seconds longest_answer(4);
// NCCL gives up on a silent rank by itself, and must do so first.
constexpr std::string_view status_request = "SET FORMAT json\nTIMEOUT 2\nSTATUS\n";

struct ListeningSocket {
  std::vector<std::uint32_t> address;  // one word, or four for IPv6
  std::string link;                    // as in /proc/PID/fd
};

std::vector<ListeningSocket> listening_at(std::uint16_t port) {
  constexpr std::size_t digits_of_a_word = 8;
  std::vector<ListeningSocket> sockets;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string line; std::getline(table, line);) {
      std::string local, state, inode, skipped;
      std::istringstream(line) >> skipped >> local >> skipped >> state >> skipped >> skipped >> skipped >> skipped >>
          skipped >> inode;
      if (state != "0A" || !local.ends_with(fmt::format(":{:04X}", port))) continue;
      ListeningSocket& socket = sockets.emplace_back(ListeningSocket{{}, "socket:[" + inode + "]"});
      for (std::size_t at = 0; at < local.find(':'); at += digits_of_a_word)
        socket.address.push_back(
            static_cast<std::uint32_t>(std::stoul(local.substr(at, digits_of_a_word), nullptr, 16)));
    }
  }
  return sockets;
}

std::set<std::string> files_of(const std::vector<pid_t>& processes) {
  std::set<std::string> files;
  std::error_code gone;
  for (const pid_t process : processes)
    for (const std::filesystem::path& link : entries_of(fmt::format("/proc/{}/fd", process)))
      files.insert(std::filesystem::read_symlink(link, gone));
  return files;
}

detail::descriptor connect_to(const ListeningSocket& target, std::uint16_t port) {
  const sockaddr_in four{AF_INET, htons(port), {target.address.front()}};
  sockaddr_in6 six{AF_INET6, htons(port)};
  std::ranges::copy(target.address, std::begin(six.sin6_addr.s6_addr32));
  const bool is_four = target.address.size() == 1;
  detail::descriptor connection(socket(is_four ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{1, 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const void* address = is_four ? static_cast<const void*>(&four) : &six;
  if (connect(connection.get(), static_cast<const sockaddr*>(address), is_four ? sizeof four : sizeof six) != 0)
    throw std::runtime_error("it takes no connection");
  return connection;
}

// NCCL 2.28 leaves out the comma after this field of a rank that is missing.
void add_missing_commas(std::string& json) {
  constexpr std::string_view field = "\"nvml_dev\": ";
  for (std::size_t at = 0; (at = json.find(field, at)) != std::string::npos;) {
    at = json.find_first_not_of("-0123456789", at + field.size());
    const std::size_t next = json.find_first_not_of(" \n", at);
    if (next != std::string::npos && next != at && json[next] == '"') json[at] = ',';
  }
}

}  // namespace

std::vector<RasProcess> parse_ras(std::string answer) {
  answer.erase(0, answer.find('{'));
  add_missing_commas(answer);
  std::map<std::pair<std::string, int>, RasProcess> by_id;
  try {
    const auto status = nlohmann::json::parse(answer);
    for (const auto& communicator : status.at("communicators")) {
      for (const char* list : {"ranks", "missing_ranks"}) {
        for (const auto& rank : communicator.at(list)) {
          const std::pair id(rank.at("host").get<std::string>(), rank.at("pid").get<int>());
          RasProcess& process = by_id.try_emplace(id, RasProcess{id.first, id.second}).first->second;
          process.is_dead |= rank.at("status").value("considered_dead", false);
          process.memberships.push_back({communicator.at("hash"), rank.at("rank"), communicator.at("size"),
                                         rank.value("collective_counts", std::map<std::string, Index>())});
          if (const Membership& added = process.memberships.back();
              added.rank >= added.size || added.size >= index_limit || id.second < 0)
            throw std::runtime_error("its answer has a rank that cannot be");
        }
      }
    }
  } catch (const nlohmann::json::exception&) {
    throw std::runtime_error("its answer is not the JSON that NCCL gives from 2.28.7 on");
  }
  std::vector<RasProcess> processes;
  processes.reserve(by_id.size());
  for (auto& [id, process] : by_id) processes.push_back(std::move(process));
  return processes;
}

std::vector<RasProcess> ask_ras(const std::string& address, const std::vector<pid_t>& processes) {
  const std::uint16_t port =
      detail::parse_number<std::uint16_t>(address.substr(address.rfind(':') + 1), 1).value_or(usual_port);
  const std::vector<ListeningSocket> listeners = listening_at(port);
  const std::set<std::string> own = files_of(processes);
  const auto is_own = [&](const ListeningSocket& socket) { return own.contains(socket.link); };
  if (std::ranges::none_of(listeners, is_own)) return {};
  // They share the port, and the system picks any of them.
  if (!std::ranges::all_of(listeners, is_own))
    throw std::runtime_error(
        "processes that are not watched here listen at its port too; give each run its own NCCL_RAS_ADDR");
  const detail::descriptor connection = connect_to(listeners.front(), port);
  send(connection.get(), status_request.data(), status_request.size(), MSG_NOSIGNAL);
  std::optional<std::string> answer = read_to_the_end(connection, longest_answer);
  if (!answer) throw std::runtime_error("it does not answer in time");
  return parse_ras(std::move(*answer));
}

}  // namespace warpdog::nccl
