#include "daemon/watch/watchdog.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <random>
#include <sstream>
#include <thread>

#include <warpdog/detail/link.hpp>
#include <warpdog/detail/parse.hpp>

#include "daemon/report/json.hpp"
#include "instrumentation/host/reader.hpp"
#include "instrumentation/system/files.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;
using boost::system::error_code;

constexpr std::size_t most_connections = 4096, most_of_a_process = 64, most_in_a_second = 1000;
constexpr auto time_to_speak = 2s, time_to_read = 5s;
// Reading one process may take a quarter of a daemon's time, and this much in one go.
constexpr int shares_of_time = 4;
constexpr Duration most_credit = 250ms;

// The hello, and any file that comes with it. Nothing if the other side has closed.
std::optional<std::pair<layout::hello, detail::descriptor>> receive_hello(int socket) {
  detail::socket_message<layout::hello> message;
  const ssize_t size = recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size <= 0) return std::nullopt;
  detail::descriptor file = message.take_file();
  if (message.body.version != layout::protocol_version)
    throw std::runtime_error(
        fmt::format("it speaks protocol {}, and this warpdog {}", message.body.version, layout::protocol_version));
  if (size != sizeof message.body) throw std::runtime_error("it has sent no board");
  return std::pair(message.body, std::move(file));
}

boost::asio::local::stream_protocol::acceptor listen_at(boost::asio::io_context& io, const std::string& socket) {
  // A watchdog that was killed leaves the file of a socket that is not abstract.
  if (struct stat file{}; lstat(socket.c_str(), &file) == 0 && S_ISSOCK(file.st_mode) && file.st_uid == geteuid() &&
                          !detail::connect_to(socket))
    unlink(socket.c_str());
  try {
    boost::asio::local::stream_protocol::acceptor acceptor(io, {layout::socket_path(socket)});
    // If the programs inherited it, they would take a watchdog that has died for one that lives.
    fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
    return acceptor;
  } catch (const boost::system::system_error& failure) {
    throw std::runtime_error(
        fmt::format("cannot listen at {}: {}", socket,
                    detail::connect_to(socket) ? "a watchdog is there already" : failure.code().message()));
  }
}

// A verdict takes several rounds with a board, so polls follow each other closely while anybody waits. An idle daemon
// must cost next to nothing.
Duration poll_interval(Duration since_waiters, Watchdog::Serves serves) {
  if (since_waiters < 2ms) return 100us;
  if (since_waiters < 100ms) return 1ms;
  return serves == Watchdog::Serves::one_job ? 3ms : 40ms;
}

}  // namespace

std::string private_socket() { return fmt::format("{}{}-{:08x}", socket_prefix, getpid(), std::random_device()()); }

Watchdog::Watchdog(boost::asio::io_context& io, const std::string& socket, Policy policy, ReportSink sink,
                   Serves serves)
    : io_(io),
      given_policy_(std::move(policy)),
      sink_(std::move(sink)),
      serves_(serves),
      acceptor_(listen_at(io, socket)),
      timer_(io),
      accept_timer_(io) {
  accept();
  if (policy_.evidence_directory.empty()) return;
  // It answers the other nodes before any of its processes has used a GPU.
  const std::string name = std::to_string(getpid());
  jobs_.try_emplace(name, name, policy_, sink_, &node_.emplace(policy_.evidence_directory));
  wake();
}

void Watchdog::accept() {
  acceptor_.async_accept([this](error_code failure, Local::socket socket) {
    if (failure == boost::asio::error::operation_aborted) return;
    if (!failure) {
      admit(std::move(socket));
      return accept();
    }
    spdlog::warn("cannot take another board: {}", failure.message());
    accept_timer_.expires_after(1s);
    accept_timer_.async_wait([this](error_code cancelled) {
      if (!cancelled) accept();
    });
  });
}

void Watchdog::admit(Local::socket socket) {
  fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
  const std::optional<pid_t> peer = detail::trusted_peer(socket.native_handle());
  if (!peer) return spdlog::warn("a process of another user is not watched");
  wake();
  Account& account = accounts_[*peer];
  if (clients_.size() >= most_connections)
    return spdlog::warn("a process is not watched: there are {} connections already", most_connections);
  // The rate comes first, so that a flood repeats one line, which the log folds.
  if (++account.lately > most_in_a_second)
    return spdlog::warn("process {} is refused: it may connect {} times in a second", *peer, most_in_a_second);
  if (account.connections >= most_of_a_process)
    return spdlog::warn("process {} is refused: it may have {} connections", *peer, most_of_a_process);
  ++account.connections;
  if (serves_ == Serves::anybody && !account.credit) account.credit = std::make_shared<Duration>(most_credit);
  const Handle client = *clients_.insert(std::make_shared<Client>(std::move(socket), *peer)).first;
  client->deadline = Clock::now() + time_to_speak;
  await_message(client);
}

// After the hello, the next thing to read is the end.
void Watchdog::await_message(const Handle& client) {
  client->socket.async_wait(Local::socket::wait_read, [this, client](error_code failure) {
    if (failure == boost::asio::error::operation_aborted || !client->socket.is_open()) return;
    if (failure || !client->process) return close(client);
    try {
      greet(client);
    } catch (const std::runtime_error& refusal) {
      // A process that is refused keeps trying, in the hope of another watchdog.
      if (refusals_.size() >= most_connections) refusals_.clear();
      if (refusals_.emplace(client->id, refusal.what()).second)
        spdlog::warn("process {} is not watched: {}", client->id, refusal.what());
      close(client);
    }
  });
}

void Watchdog::greet(const Handle& client) {
  auto received = receive_hello(client->socket.native_handle());
  if (!received) return close(client);
  auto& [hello, file] = *received;
  Connection connection{*std::exchange(client->process, std::nullopt), {}, accounts_.at(client->id).credit};
  client->deadline.reset();
  await_message(client);
  if (!file) return serve(client, hello);
  if (hello.magic == nested_report_magic) {
    const std::string path = fmt::format("/proc/self/fd/{}", file.get());
    if (serves_ == Serves::one_job && std::filesystem::is_regular_file(path))
      sink_.adopt(from_json(read_text_file(path)));
    return;
  }

  std::string name = layout::read_text(hello.job);
  Peer peer{connection.process.id(), connection.process.name(), layout::read_text(hello.rank)};
  if (serves_ == Serves::one_job) {
    name = std::to_string(getpid());
    peer.host.test = host::test_id_in(variable_of(peer.process, "PYTEST_CURRENT_TEST").value_or(""));
  } else {
    if (name.empty()) name = fmt::format("{}-{}", connection.process.name(), connection.process.parent());
    // The program has another stderr than the watchdog.
    connection.send = [socket = client->socket.native_handle()](const std::string& text) {
      send(socket, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    };
  }
  auto source = open_source(hello.magic, std::move(file), client->id, sources_);
  Job& job = jobs_.try_emplace(name, name, policy_, sink_, node_ ? &*node_ : nullptr).first->second;
  client->attachment = &job.attach(std::move(peer), std::move(source), std::move(connection));
  client->job = &job;
}

void Watchdog::serve(const Handle& client, const layout::hello& request) {
  if (request.magic == layout::status_request) return answer(client, to_json(statuses()));
  if (request.magic == layout::timeouts_request && serves_ == Serves::one_job) {
    set_timeouts(layout::read_text(request.job));
    return answer(client, "set");
  }
  if (request.magic != layout::report_request && request.magic != layout::dump_request)
    throw std::runtime_error("it has sent no board");
  const std::string name = layout::read_text(request.job);
  const auto job = std::ranges::find_if(jobs_, [&](const auto& entry) { return entry.second.answers_to(name); });
  if (job == jobs_.end()) return answer(client, {not_here});
  const Job::Reply reply = [this, client](const Report& report) { answer(client, to_json(report)); };
  if (request.magic == layout::report_request) return job->second.inspect(name, reply);
  try {
    job->second.dump(name, reply);
  } catch (const std::runtime_error& refusal) {
    answer(client, refused + std::string(refusal.what()));
  }
}

void Watchdog::set_timeouts(const std::string& request) {
  std::string stall, kernel;
  std::istringstream(request) >> stall >> kernel;
  const auto time_in = [](const std::string& ms) -> std::optional<Duration> {
    return detail::parse_duration(ms + "ms");
  };
  policy_ = given_policy_;
  if (stall != "-") policy_.stall_timeout = time_in(stall);
  if (kernel != "-") policy_.kernel_timeouts.push_back({"", time_in(kernel)});
  for (auto& [name, job] : jobs_) job.follow_policy();
}

void Watchdog::interrupt(bool processes_have_it) {
  constexpr Duration longest_delay = 5s;
  for (auto& [name, job] : jobs_) {
    job.evidence().note_interruption(!processes_have_it);
    for (const auto deadline = Clock::now() + longest_delay; job.evidence().is_gathering() && Clock::now() < deadline;
         std::this_thread::sleep_for(1ms)) {
      const Clock::time_point now = Clock::now();
      job.poll(now - std::exchange(polled_, now));
    }
  }
}

Report Watchdog::idle_hosts() { return jobs_.empty() ? Report{} : jobs_.begin()->second.evidence().idle_hosts(); }

void Watchdog::answer(const Handle& client, std::string text) {
  if (!client->socket.is_open()) return;
  client->answer = std::move(text);
  client->deadline = Clock::now() + time_to_read;
  boost::asio::async_write(client->socket, boost::asio::buffer(client->answer),
                           [this, client](error_code /*failure*/, std::size_t /*sent*/) {
                             if (client->socket.is_open()) close(client);
                           });
}

void Watchdog::close(const Handle& client) {
  if (client->job != nullptr) std::exchange(client->job, nullptr)->detach(*client->attachment);
  error_code ignored;
  client->socket.close(ignored);
  accounts_.at(client->id).connections -= clients_.erase(client);
}

std::vector<Status> Watchdog::statuses() {
  std::vector<Status> all;
  for (auto& [name, job] : jobs_) std::ranges::move(job.statuses(), std::back_inserter(all));
  return all;
}

layout::executor::totals Watchdog::finish() {
  is_finished_ = true;
  timer_.cancel();
  io_.restart();
  while (io_.poll() != 0) continue;
  for (const Handle& client : std::set(clients_))
    if (client->job != nullptr) close(client);
  for (auto& [name, job] : jobs_) {
    for (job.poll(0s); !job.is_over(); std::this_thread::sleep_for(1ms)) job.poll(1ms);
    job.evidence().leave_the_last();
  }

  for (const Handle& client : std::set(clients_)) close(client);
  return sources_.totals;
}

void Watchdog::flush_reports() {
  for (auto& [name, job] : jobs_) job.flush_reports();
}

void Watchdog::wake() {
  if (std::exchange(is_polling_, true)) return;
  polled_ = Clock::now();
  poll();
}

void Watchdog::poll() {
  if (is_finished_) return;
  const Clock::time_point now = Clock::now();
  const Duration elapsed = now - std::exchange(polled_, now);
  for (auto& [id, account] : accounts_)
    if (account.credit) *account.credit = std::min(*account.credit + elapsed / shares_of_time, most_credit);
  for (auto& [name, job] : jobs_)
    if (job.poll(elapsed)) saw_waiters_ = now;
  timer_.expires_after(poll_interval(now - saw_waiters_, serves_));
  timer_.async_wait([this](error_code cancelled) {
    if (cancelled) return;
    if (polled_ - tidied_ >= 1s) tidy(polled_);
    is_polling_ = !accounts_.empty() || !jobs_.empty();
    if (is_polling_) poll();
  });
}

void Watchdog::tidy(Clock::time_point now) {
  tidied_ = now;
  for (const Handle& client : std::set(clients_))
    if (client->deadline && now > *client->deadline) close(client);
  for (auto& [id, account] : accounts_) account.lately = 0;
  std::erase_if(accounts_, [](const auto& entry) { return entry.second.connections == 0; });
  if (serves_ == Serves::anybody) std::erase_if(jobs_, [](const auto& entry) { return entry.second.is_over(); });
}

}  // namespace warpdog
