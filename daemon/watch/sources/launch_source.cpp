#include "daemon/watch/sources/launch_source.hpp"

#include <fmt/core.h>

#include <warpdog/layout/access.hpp>

#include "daemon/watch/sources/sealed.hpp"
#include "instrumentation/dump/reader.hpp"
#include "instrumentation/model/collective_kernel.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

std::vector<DeviceView> no_dump(Gap why) { return {{.evidence = Evidence::dump, .gaps = {std::move(why)}}}; }

std::vector<DeviceView> read_dump(const std::filesystem::path& path, const std::string& nvdisasm,
                                  const std::vector<Launch>& logged) {
  std::error_code missing;
  if (!std::filesystem::exists(path, missing)) return no_dump({Gap::Kind::dump_not_written});
  try {
    dump::Programs programs(nvdisasm);
    return dump::snapshot_of(dump::read_core(path, logged).gpus, programs).views;
  } catch (const std::exception& failure) {
    return no_dump({.kind = Gap::Kind::dump_unreadable, .quote = failure.what()});
  }
}

// The log knows more than a sample, but not what is in a graph.
std::vector<Collective> collectives_in(const std::vector<Launch>& logged, const Snapshot& sampled) {
  const auto ms_of = [](const Launch& launch) {
    return static_cast<Index>(launch.run_time.value_or(RunTime{}).total / 1ms);
  };
  std::vector<Collective> running;
  for (const Launch& launch : logged)
    if (launch.collective) running.emplace_back(*launch.collective).waited_ms = ms_of(launch);
  if (!running.empty()) return running;
  for (const DeviceView& view : sampled.views)
    for (const Launch& launch : view.launches)
      if (samples_a_gpu(view.evidence) && is_collective(launch.name))
        running.push_back({.operation = std::string(collective_run_by(launch.name)),
                           .form = Collective::Form::in_graph,
                           .waited_ms = std::max(ms_of(launch), logged.empty() ? 0 : ms_of(logged.front()))});
  return running;
}

std::set<Duration> silences_of(const Policy& policy) {
  const DiagnosisOptions options = policy.diagnosis_options();
  return {options.silences.begin(), options.silences.end()};
}

}  // namespace

LaunchSource::LaunchSource(detail::descriptor log, pid_t process, const Policy& policy)
    : file_(sealed(std::move(log), sizeof(interposer::Log), "launch log")),
      process_(process),
      policy_(policy),
      dumps_(layout::read_text(file_.get().dumps)),
      stacks_(layout::read_text(file_.get().stacks)) {
  if (file_.get().magic != interposer::log_magic || file_.get().version != interposer::log_version)
    throw std::runtime_error(fmt::format("its launch log is not of version {}", interposer::log_version));
  // A debugger cannot attach to a driver that has dumps armed.
  if (policy.samples && dumps_.empty()) live_.emplace(file_.get(), reader_, process, policy);
  LaunchSource::follow_policy();
  layout::write(file_.get().orders.are_given, 1);
}

void LaunchSource::follow_policy() {
  run_alarm_ = RunAlarm(policy_.run_limits());
  silence_alarm_ = RunAlarm(silences_of(policy_));
  interposer::Orders& orders = file_.get().orders;
  layout::write(orders.times_kernels,
                policy_.times_kernels() || policy_.records_launch_lines || !dumps_.empty() ? 1 : 0);
  layout::write(orders.records_origins, policy_.records_launch_lines ? 1 : 0);
}

std::string LaunchSource::ras_address() const { return layout::read_text(file_.get().ras); }

void LaunchSource::describe_host(Peer& peer) {
  using Activity = RankState::Activity;
  constexpr Duration lately = 200ms;
  if (std::optional<HostState> host = stacks_.last()) {
    if (host->test.empty()) host->test = peer.host.test;
    peer.host = std::move(*host);
  }
  RankState& state = peer.doing;
  std::tie(state.memberships, state.shares_memory) = std::tie(reader_.host().memberships, reader_.host().shares_memory);
  state.waits = collectives_in(reader_.launches(), snapshot());
  if (!state.waits.empty()) state.activity = Activity::in_collective;
  if (state.activity == Activity::on_host && reader_.host().since_last_call < lately)
    state.activity = Activity::working;
}

bool LaunchSource::poll(Duration elapsed, bool job_is_stopped) {
  if (reading_.valid()) {
    if (reading_.wait_for(0s) == std::future_status::ready) dumped_ = reading_.get();
    return !reading_.valid();
  }
  if (dump_idle_) {
    std::error_code missing;
    const std::uintmax_t size = std::filesystem::file_size(file_of("core"), missing);
    dump_idle_ = size != std::exchange(dump_size_, size) ? 0s : *dump_idle_ + elapsed;
    if (dump_idle_ >= dump_patience) start_reading();
    return false;
  }
  const Duration running_time = job_is_stopped ? 0s : elapsed;
  const bool is_stuck = live_ && live_->is_stuck() && reader_.is_stale(file_.get());
  if (is_stuck) reader_.advance(running_time);
  const Duration passed = is_stuck ? running_time : reader_.update(file_.get(), running_time);
  stacks_.poll(running_time, reader_.host().all_calls);
  const bool has_samples = live_ && live_->poll(elapsed, passed);
  if (!has_samples && passed == 0s) return false;

  std::vector<Launch> running, silences;
  for (const DeviceView& view : snapshot().views) {
    for (const Launch& launch : view.launches)
      running.push_back({.number = launch.number, .run_time = launch.run_time});
    silences.push_back({.run_time = RunTime{view.silent, view.silent}});
  }
  const bool has_run_long = run_alarm_.rings_for(running), has_been_silent = silence_alarm_.rings_for(silences);
  return has_samples || has_run_long || has_been_silent;
}

Snapshot LaunchSource::snapshot() const {
  Snapshot snapshot = reader_.snapshot();
  for (DeviceView& view : snapshot.views) view.has_dumps_armed = !dumps_.empty();
  if (live_) live_->add_to(snapshot);
  snapshot.views.insert(snapshot.views.begin(), dumped_.begin(), dumped_.end());
  return snapshot;
}

void LaunchSource::note_progress(bool in_this_process) {
  if (in_this_process && !is_dumping()) reader_.note_progress();
  if (live_) live_->note_progress(in_this_process);
}

EvidenceSource::SampleCost LaunchSource::sample_cost() const {
  return live_ ? SampleCost::harmless : dumps_.empty() ? SampleCost::unavailable : SampleCost::ends_the_context;
}

std::filesystem::path LaunchSource::file_of(const char* kind) const {
  return dumps_ / fmt::format("{}.{}", kind, process_);
}

void LaunchSource::request_sample(Need need) {
  if (live_) return live_->request(need == Need::names ? sampler::Depth::names : sampler::Depth::whole);
  layout::write(file_.get().orders.awaits_dump, 1);
  std::error_code missing;
  const detail::descriptor pipe(std::filesystem::is_fifo(file_of("pipe"), missing)
                                    ? open(file_of("pipe").c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)
                                    : -1);
  if (write(pipe.get(), "1", 1) == 1) {
    dump_idle_ = 0s;
    return;
  }
  layout::write(file_.get().orders.awaits_dump, 0);
  dumped_ = no_dump({Gap::Kind::dump_not_offered});
}

void LaunchSource::finish() {
  std::error_code missing;
  if (!dumps_.empty()) std::filesystem::remove(file_of("pipe"), missing);
  if (reading_.valid()) return;
  if (dump_idle_) return start_reading();
  // The driver writes a dump by itself when a kernel faults.
  const bool has_crashed = !dumps_.empty() && std::filesystem::exists(file_of("core"), missing);
  if (has_crashed) start_reading();
  if (has_crashed || reader_.is_outdated(file_.get())) reader_ = {};
  if (live_) live_->finish();
}

void LaunchSource::start_reading() {
  dump_idle_.reset();
  reading_ = std::async(std::launch::async,
                        [path = file_of("core"), nvdisasm = policy_.nvdisasm, logged = reader_.launches()] {
                          std::vector<DeviceView> views = read_dump(path, nvdisasm, logged);
                          std::error_code missing;
                          std::filesystem::remove(path, missing);
                          return views;
                        });
}

}  // namespace warpdog
