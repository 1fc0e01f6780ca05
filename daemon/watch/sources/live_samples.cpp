#include "daemon/watch/sources/live_samples.hpp"

#include <spdlog/spdlog.h>

#include <warpdog/layout/access.hpp>

#include "daemon/report/wording/phrases.hpp"
#include "daemon/report/wording/wording.hpp"
#include "daemon/watch/detached.hpp"
#include "daemon/watch/process.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;
using sampler::Depth;

// With less, an attach finds no kernel.
constexpr std::uint64_t memory_for_an_attach = std::uint64_t{64} << 20;
constexpr Duration longest_examination = 20s, log_delay = 40ms, longest_log_delay = 250ms;

bool is_for_good(const std::optional<Gap>& failure) {
  return failure && (failure->kind == Gap::Kind::no_debugger_interface || failure->kind == Gap::Kind::untried_driver ||
                     failure->kind == Gap::Kind::under_mps);
}

}  // namespace

LiveSamples::LiveSamples(interposer::Log& log, const interposer::Reader& reader, pid_t process, const Policy& policy)
    : log_(log),
      reader_(reader),
      process_(process),
      policy_(policy),
      sampler_(std::make_shared<sampler::Reader>(
          sampler::Target{layout::read_text(log.helper), layout::read_text(log.driver)},
          dump::Programs(policy.nvdisasm, process))),
      schedule_(std::min(SampleSchedule::usual_first_wait, policy.kernel_warning)) {
  give_orders();
}

void LiveSamples::give_orders() {
  const Duration hold = is_for_good(last_.failure) ? 0s : schedule_.wait() + longest_examination;
  layout::write(log_.orders.longest_hold_ms, static_cast<layout::word>(hold / 1ms));
}

bool LiveSamples::poll(Duration elapsed, Duration passed) {
  const std::vector<Launch>& unfinished = reader_.launches();
  schedule_.update(unfinished, reader_.host().free_memory);
  give_orders();
  age_ += passed;
  since_progress_ += passed;
  for (auto& [launch, time] : running_for_) time.advance(passed);

  if (running_.valid()) {
    if (!is_ready(running_)) return false;
    conclude(running_.get());
    if (requested_ && (requested_ == running_depth_ || running_depth_ == Depth::whole || last_.failure))
      requested_.reset();
    return true;
  }
  const bool has_sampled_work_ended = !is_sampled_work_unfinished();
  if (has_sampled_work_ended) busy_streams_then_.reset();
  const bool is_outdated = has_sampled_work_ended && !last_.views.empty();
  if (is_outdated) {
    last_.views.clear();
    running_for_.clear();
  }
  if (requested_) requested_for_ += elapsed;
  // The log may soon tell the name for nothing.
  if (requested_ == Depth::names && requested_for_ < log_delay) return is_outdated;
  // A sample holds for as long as the work that the log had at its start, and a launch may be too young to be there.
  if (requested_ && requested_ != Depth::names && unfinished.empty() && requested_for_ < longest_log_delay)
    return is_outdated;
  if (requested_ == Depth::names && unfinished.size() == 1 && unfinished.front().grid != Extent{}) {
    requested_.reset();
    is_insisted_on_ = false;
    return true;
  }
  // Once a thread that is held for the sample goes on, it may fill the queue and shut out any other.
  const bool is_last_chance =
      std::ranges::count(reader_.host_threads(), HostThread::Call::launch, &HostThread::call) != 0;
  // What a collective waits for is known without looking into it, and NCCL's code is slow to read.
  const bool is_known = !is_last_chance && std::ranges::all_of(unfinished, [](const Launch& launch) {
    return launch.collective.has_value();
  });
  const bool is_put_off = last_.failure && last_.failure->kind == Gap::Kind::may_be_fed;
  if (requested_ || (!is_known && (schedule_.is_due(unfinished) || (is_put_off && has_passed_stall_timeout()))))
    start(requested_.value_or(is_last_chance ? Depth::whole : Depth::routine));
  return is_outdated;
}

void LiveSamples::request(Depth depth) {
  constexpr Duration fresh = 200ms;
  const bool has_just_come =
      !running_.valid() && running_depth_ == Depth::whole && !last_.views.empty() && age_ < fresh;
  if (!has_just_come) requested_ = depth;
  is_insisted_on_ &= requested_.has_value();
  requested_for_ = {};
}

bool LiveSamples::is_sampled_work_unfinished() const {
  return std::ranges::any_of(reader_.launches(), [&](const Launch& launch) { return schedule_.has_sampled(launch); });
}

bool LiveSamples::has_passed_stall_timeout() const {
  return policy_.stall_timeout && std::ranges::any_of(reader_.launches(), [&](const Launch& launch) {
           return launch.run_time && launch.run_time->without_progress >= policy_.stall_timeout;
         });
}

// An attach makes all later work of the context wait for all earlier work. A kernel that is waiting for a copy or a
// launch which is still to come in another stream would then wait for ever. So a sample is safe if there is no other
// stream, or no thread that could submit to one.
bool LiveSamples::may_be_fed() const {
  // A framework makes its streams by the dozen, and has idle threads, neither of which says that any is used.
  constexpr std::uint32_t pool_of_streams = 32;
  const interposer::Reader::Host& host = reader_.host();
  const std::size_t blocked = reader_.host_threads().size();
  const std::size_t threads = own_threads_of(process_);
  if (host.side_streams == 0 && !(host.uses_thread_streams && threads > 1)) return false;
  if (host.side_streams >= pool_of_streams) return blocked == 0 || host.since_last_call < schedule_.wait() / 10;
  return threads + host.held_threads > blocked;
}

bool LiveSamples::holds_work_back() const {
  return busy_streams_then_ && reader_.host().busy_streams > busy_streams_then_;
}

std::optional<Gap> LiveSamples::obstacle() const {
  const interposer::Reader::Host& host = reader_.host();
  if (is_for_good(last_.failure)) return last_.failure;
  if (host.uses_mps) return Gap{Gap::Kind::under_mps};
  if (host.free_memory < memory_for_an_attach) return Gap{Gap::Kind::memory_full};
  if (host.is_shut) return Gap{Gap::Kind::queue_full};
  // Once one has been taken, another of the same work adds no harm.
  if (!is_insisted_on_ && !busy_streams_then_ && !has_passed_stall_timeout() && may_be_fed())
    return Gap{Gap::Kind::may_be_fed};
  return std::nullopt;
}

void LiveSamples::start(Depth depth) {
  schedule_.note_sample(reader_.launches());
  running_depth_ = depth;
  calls_at_start_ = reader_.host().calls_made;
  if (const std::optional<Gap> why = obstacle()) {
    std::promise<Examination> at_once;
    at_once.set_value({last_.views, last_.resumed, why});
    running_ = at_once.get_future();
  } else {
    busy_streams_then_ = busy_streams_then_.value_or(reader_.host().busy_streams);
    running_ = examine(sampler_, last_, depth);
  }
  if (requested_) is_insisted_on_ = false;
}

void LiveSamples::conclude(Examination found) {
  last_ = std::move(found);
  const bool saw_movement =
      !last_.failure && std::ranges::any_of(last_.views, [](const DeviceView& view) { return view.silent == 0s; });
  layout::write(log_.orders.saw_movement, saw_movement ? 1 : 0);
  layout::write(log_.orders.samples_taken, layout::read(log_.orders.samples_taken) + 1);
  if (const std::optional<Gap>& why = last_.failure) {
    // Work that has ended meanwhile needs no sample, and its process may be gone.
    if (last_.views.empty() && !reader_.is_outdated(log_) && is_sampled_work_unfinished() &&
        told_.insert(why->kind).second)
      spdlog::info("process {}: {}", process_, printable(gap_text(*why)));
    running_for_.clear();
    return;
  }
  age_ = {};
  is_sealed_ = is_sealed();
  std::map<LaunchId, RunTime> running_for;
  // Unless it may be killed for it, the only launch that there is has the log's time, though it may have had to wait.
  const std::vector<Launch>& logged = reader_.launches();
  const bool is_alone =
      !policy_.times_kernels() && logged.size() == 1 && logged[0].backlog && logged[0].backlog->launches == 1;
  for (const DeviceView& view : last_.views) {
    for (const Launch& launch : view.launches) {
      const LaunchId id{view.id, launch.number};
      const auto known = running_for_.find(id);
      running_for[id] =
          known != running_for_.end() ? known->second : (is_alone ? logged[0] : launch).run_time.value_or(RunTime{});
    }
  }
  running_for_ = std::move(running_for);
}

// Nothing but its kernels can change device memory, nor could since before the samples.
bool LiveSamples::is_sealed() const {
  const interposer::Reader::Host& host = reader_.host();
  return host.calls_made && host.calls_made == calls_at_start_ && host.threads_that_wait != 0 &&
         own_threads_of(process_) == host.threads_that_wait && !may_use_rdma(process_);
}

void LiveSamples::note_progress(bool in_this_process) {
  since_progress_ = {};
  for (auto& [launch, time] : running_for_)
    if (in_this_process) time.without_progress = {};
}

void LiveSamples::finish() {
  sampler_->call_off();
  running_ = {};
  requested_.reset();
  if (reader_.launches().empty()) last_.views.clear();
}

void LiveSamples::add_to(Snapshot& of_the_log) const {
  DeviceView& log = of_the_log.views.front();
  Duration oldest{};
  for (const Launch& launch : log.launches)
    if (schedule_.has_sampled(launch)) oldest = std::max(oldest, launch.run_time.value_or(RunTime{}).total);
  if (last_.failure) {
    log.note(*last_.failure);
  } else {
    // A launch that is timed may yet have been waiting for room, if there were others.
    for (Launch& launch : log.launches) {
      const bool is_in_doubt = launch.name.empty() || reader_.has_had_company(launch);
      const bool is_a_guess = launch.backlog && (launch.backlog->launches != 1 || is_in_doubt);
      if (is_a_guess || ((launch.backlog || is_in_doubt) && schedule_.has_sampled(launch) && !running_.valid()))
        launch.run_time.reset();
    }
  }
  for (DeviceView view : last_.views) {
    if (view.silent != Duration::zero()) view.silent = std::min({view.silent + age_, oldest, since_progress_});
    // A sample that cannot be confirmed holds only while no work is known to have ended.
    if (last_.failure) view.silent = std::min(view.silent, reader_.host().queue_full_for);
    view.is_sealed = is_sealed_ && !holds_work_back();
    if (holds_work_back()) view.note({Gap::Kind::work_held_back});
    if (last_.failure) {
      view.note({.kind = Gap::Kind::sample_is_old, .other = static_cast<std::uint64_t>(age_ / 1ms)});
      view.note(*last_.failure);
    }
    for (Launch& launch : view.launches) {
      const auto time = running_for_.find({view.id, launch.number});
      launch.run_time = time != running_for_.end() ? std::optional(time->second) : std::nullopt;
    }
    of_the_log.views.push_back(std::move(view));
  }
}

}  // namespace warpdog
