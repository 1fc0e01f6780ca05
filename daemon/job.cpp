#include "daemon/job.hpp"

namespace warpdog {

using namespace std::chrono_literals;

Job::Handle Job::add(layout::word magic, detail::descriptor file, pid_t process) {
  if (magic == launches::log_magic)
    return members_.emplace(members_.end(), std::in_place_type<LaunchClient>, std::move(file), process, policy_, sink_);
  if (magic == layout::executor::log_magic)
    return members_.emplace(members_.end(), std::in_place_type<ExecutorClient>, std::move(file), process, policy_,
                            sink_);
  if (magic != layout::board_magic) throw std::runtime_error("it has sent no board");
  return members_.emplace(members_.end(), std::in_place_type<Client>, std::move(file), process, policy_, sink_,
                          [this, process](Report& report) { return end_with_lines(process, report); });
}

void Job::remove(Handle member) {
  std::visit([](auto& each) { each.finish(); }, *member);
  if (const auto* executor = std::get_if<ExecutorClient>(&*member)) {
    const layout::executor::totals its = executor->totals();
    totals_ = {totals_.launches + its.launches,
               totals_.grids + its.grids,
               std::max(totals_.most_blocks, its.most_blocks),
               std::max(totals_.widest_block, its.widest_block),
               std::max(totals_.accesses, its.accesses),
               totals_.raced | its.raced};
  }
  members_.erase(member);
}

bool Job::end_with_lines(pid_t process, Report& report) {
  bool is_taken = false;
  const auto offer = [&](auto& member) {
    is_taken = is_taken || (member.process().id() == process && member.end_with_lines(report));
  };
  for_each<ExecutorClient>(offer);
  for_each<LaunchClient>(offer);
  return is_taken;
}

bool Job::poll(Duration elapsed) {
  constexpr Duration sharing_interval = 10ms;
  bool has_waiters = false, is_timed = false;
  for_each<Client>([&](Client& client) { has_waiters |= client.inquiry().has_waiters(); });
  for_each<LaunchClient>([&](const LaunchClient& log) { is_timed |= log.has_launches(); });
  for_each<ExecutorClient>([&](const ExecutorClient& log) { is_timed |= log.has_launches(); });
  if ((since_sharing_ += elapsed) >= sharing_interval && (has_waiters || is_timed)) share_progress();
  for_each<Client>([&](Client& client) { client.poll(elapsed, is_stopped_); });
  for_each<LaunchClient>([&](LaunchClient& log) { log.poll(elapsed); });
  for_each<ExecutorClient>([&](ExecutorClient& log) { log.poll(elapsed); });
  return has_waiters;
}

void Job::share_progress() {
  std::set<pid_t> progressed;
  since_sharing_ = {};
  is_stopped_ = false;
  for_each<Client>([&](Client& client) {
    if (client.inquiry().take_progress()) progressed.insert(client.process().id());
    is_stopped_ |= client.process().is_stopped();
  });
  if (progressed.empty()) return;
  for_each<Client>([](Client& client) { client.inquiry().note_job_progress(); });
  const auto tell = [&](auto& log) {
    if (progressed.contains(log.process().id())) log.note_progress();
  };
  for_each<LaunchClient>(tell);
  for_each<ExecutorClient>(tell);
}

}  // namespace warpdog
