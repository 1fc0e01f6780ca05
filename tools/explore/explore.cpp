#include "tools/explore/explore.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <spdlog/spdlog.h>
#include <sys/wait.h>

#include "daemon/report/wording/phrases.hpp"
#include "instrumentation/system/environment.hpp"
#include "tools/cli/exit_codes.hpp"
#include "tools/cli/findings.hpp"
#include "tools/cli/shell.hpp"
#include "tools/explore/shrink.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;
using layout::word;

std::size_t cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? static_cast<std::size_t>(CPU_COUNT(&allowed)) : 1;
}

std::string ending_of(int status) {
  return WIFEXITED(status) ? fmt::format("exits with {}", WEXITSTATUS(status))
                           : fmt::format("is ended by SIG{}", sigabbrev_np(WTERMSIG(status)));
}

// What the schedules that passed have covered.
class Coverage {
 public:
  void add(const Trial& trial) {
    const Schedule& schedule = trial.schedule;
    ++runs;
    (schedule.room != 0 ? rooms_ : sms_) += static_cast<Index>(schedule.room + schedule.sms);
    out_of_order_ += schedule.starts != 0 ? 1 : 0;
    shaken_ += schedule.seed != 0 ? 1 : 0;
  }

  [[nodiscard]] std::string text() const {
    return fmt::format(
        "executors with {}{}; {} with blocks out of order, {} with random timing", indices_text("SM count", sms_),
        rooms_.empty() ? "" : ", and with " + indices_text("resident block count", rooms_), out_of_order_, shaken_);
  }

  std::size_t runs = 0;

 private:
  Ranges rooms_, sms_;
  std::size_t out_of_order_ = 0, shaken_ = 0;
};

class Explorer {
 public:
  explicit Explorer(const ExploreOptions& options)
      : options_(options),
        findings_(options.run),
        trials_(options.run.command, options.jobs != 0 ? options.jobs : cores()) {
    trials_.policy = policy_with(usual_stall_time);
    trials_.deadline = started_ + options.budget;
    trials_.grace = options.budget;
    space_ = {.seed = options.seed, .in_order = options.in_order};
    if (const auto sms = layout::parse_schedule("v1,sms=" + environment("WARPDOG_CPU_SMS")); sms && sms->sms != 0)
      space_.sms = sms->sms;
    if (const std::optional<Device>& gpu = options.run.policy.smallest_gpu) {
      const word as_many_threads =
          gpu->threads_per_sm == 0 ? gpu->sms : word{gpu->sms} * gpu->threads_per_sm / layout::threads_per_sm;
      space_.sms = std::clamp<word>(as_many_threads, 1, layout::most_sms);
      space_.may_be_smaller = false;
    }
  }

  int explore() {
    std::optional<Trial> failure = survey();
    for (std::size_t next = 0; !failure || was_only_slow(*failure); ++next) {
      const std::size_t first = next;
      failure = trials_.find(
          options_.schedules - std::min(options_.schedules, covered_.runs),
          [&](std::size_t number) { return space_.at(first + number); },
          [&](const Trial& trial) { return judge(trial); });
      if (!failure) break;
      next = first + failure->number;
    }
    clear_progress();
    const int code = failure ? tell_of(*failure) : tell_of_nothing();
    findings_.finish(false);
    return code;
  }

 private:
  // Runs on two sizes show what there is to search.
  std::optional<Trial> survey() {
    const std::optional<Trial> plain = trials_.run({.sms = space_.sms});
    if (!plain || plain->is_unfinished)
      throw std::runtime_error(
          trials_.is_interrupted()
              ? "interrupted"
              : "the first run did not end within the budget; raise --budget, or give it less work");
    if (plain->totals.launches == 0)
      throw std::runtime_error(fmt::format(
          "{} {} without launching a kernel on the CPU executor; explore needs a program that is built for it",
          options_.run.command.front(), ending_of(plain->status)));
    space_.blocks = plain->totals.most_blocks;
    space_.threads = plain->totals.widest_block;
    space_.accesses = plain->totals.accesses;
    first_run_took_ = plain->took;
    if (!plain->has_hung()) allow(20 * plain->took);
    const std::optional<Trial> other =
        trials_.run({.sms = space_.sms == layout::most_sms ? space_.sms - 1 : space_.sms + 1});
    space_.adapts =
        other && !other->is_unfinished && other->totals.grids != plain->totals.grids && other->totals.launches != 0;
    return judge(*plain) ? plain : other && judge(*other) ? other : std::nullopt;
  }

  // Every run must end, so one that the user has given no stall timeout gets this one.
  [[nodiscard]] Policy policy_with(Duration stall_timeout) const {
    Policy policy = options_.run.policy;
    policy.stall_timeout = policy.stall_timeout.value_or(stall_timeout);
    policy.ends_livelocks_at_once = true;
    return policy;
  }

  void allow(Duration time) {
    patience_ = std::chrono::ceil<std::chrono::seconds>(time);
    trials_.policy = policy_with(*patience_);
    trials_.policy.kernel_timeouts.insert(trials_.policy.kernel_timeouts.begin(), {"", 5 * *patience_});
  }

  // The first run may have been lucky, so a run that was ended by a timeout of our own choosing gets far longer.
  bool was_only_slow(Trial& failure) {
    if (!patience_ || options_.run.policy.stall_timeout || !failure.has_hung() || failure.is_unfinished ||
        failure.took < *patience_ || std::ranges::any_of(failure.report.findings, &ReportedFinding::is_proven))
      return false;
    const Duration before = *patience_;
    allow(20 * before);
    const std::optional<Trial> again = trials_.run(failure.schedule);
    const bool passes = again && !judge(*again);
    allow(passes ? std::max(before, 4 * again->took) : before);
    is_unconfirmed_ = !again || again->is_unfinished;
    return passes;
  }

  // Nothing is known of the threads of a run that was killed. So its schedule is run once more, with a short timeout
  // for the kernel that it was in.
  void diagnose_unfinished(Trial& trial) {
    if (trial.last_kernel.empty()) return;
    constexpr int timeouts_allowed = 10;
    const auto timeout = std::max(std::chrono::ceil<std::chrono::milliseconds>(first_run_took_), 500ms);
    trials_.policy.kernel_timeouts.push_back({short_name(trial.last_kernel), timeout});
    const auto deadline = std::exchange(trials_.deadline, Trials::Clock::now() + timeouts_allowed * timeout);
    if (const std::optional<Trial> again = trials_.run(trial.schedule); again && again->has_hung())
      trial.report = again->report;
    trials_.deadline = deadline;
  }

  bool judge(const Trial& trial) {
    if (trial.has_failed()) return true;
    covered_.add(trial);
    Report news = trial.report;
    std::erase_if(news.findings, [&](const ReportedFinding& finding) {
      return !warned_of_.emplace(finding.kind, finding.site).second;
    });
    for (const ReportedFinding& finding : news.findings)
      for (const Event& link : finding.chain) warned_of_.emplace(finding.kind, link.site);
    if (!news.findings.empty()) merge(warnings_, std::move(news));
    show_progress();
    return false;
  }

  // On a terminal it is one line that changes.
  void show_progress() {
    const auto now = Trials::Clock::now();
    if (now - shown_ < (is_terminal_ ? 100ms : 10s)) return;
    shown_ = now;
    fmt::print(stderr, "warpdog: {} of {} schedules have passed, in {} s{}", covered_.runs, options_.schedules,
               (now - started_) / 1s, is_terminal_ ? "\r" : "\n");
  }

  void clear_progress() const {
    if (is_terminal_) fmt::print(stderr, "\033[K");
  }

  [[nodiscard]] std::string replay_of(const Trial& trial) const {
    std::vector<std::string> words = {"warpdog", "run", "--schedule", text_of(trial.schedule)};
    const auto time = [](Duration duration) {
      return duration % 1s == 0s ? fmt::format("{}s", duration / 1s) : fmt::format("{}ms", duration / 1ms);
    };
    if (trial.is_unfinished || std::ranges::any_of(trial.report.findings, [](const ReportedFinding& finding) {
          return !finding.is_proven() && !finding.is_warning();
        })) {
      words.insert(words.end(), {"--stall-timeout", time(trials_.policy.first_stall_limit())});
      for (const KernelTimeout& rule : trials_.policy.kernel_timeouts)
        words.insert(words.end(), {"--kernel-timeout", (rule.pattern.empty() ? "" : rule.pattern + "=") +
                                                           (rule.time ? time(*rule.time) : "off")});
    }
    words.insert(words.end(), options_.suppressing.begin(), options_.suppressing.end());
    words.emplace_back("--");
    if (const std::string devices = environment("WARPDOG_CPU_DEVICES"); !devices.empty())
      words.insert(words.end(), {"env", "WARPDOG_CPU_DEVICES=" + devices});
    words.insert(words.end(), options_.run.command.begin(), options_.run.command.end());
    return shell_command(words);
  }

  int tell_of(const Trial& failure) {
    // A run that has had hardly more time than a healthy one needs shows nothing, either way.
    constexpr int suspicious_slowdown = 2;
    if (failure.is_unfinished && failure.took < suspicious_slowdown * first_run_took_)
      throw std::runtime_error(
          fmt::format("the schedule {} did not end within the budget; raise --budget, or give it less work",
                      text_of(failure.schedule)));
    spdlog::info("schedule {} {}", covered_.runs + 1,
                 failure.is_unfinished ? "does not end"
                 : failure.has_hung()  ? "hangs"
                                       : "fails");
    // Shrinking gets what the last runs have left of their grace, so that the whole takes at most twice the budget.
    trials_.deadline = std::min(Trials::Clock::now(), trials_.deadline) + options_.budget;
    trials_.grace.reset();
    auto [trial, needs] = options_.shrinks ? shrink(trials_, space_, failure, covered_.runs) : Shrunk{failure, {}};
    if (trial.is_unfinished) diagnose_unfinished(trial);
    Report& report = trial.report;
    report.needs = needs;
    report.replay = replay_of(trial);
    if (trial.is_unfinished)
      report.notes.push_back(
          fmt::format("it had not ended after {}, though the first run took {}; if it is only slow, raise --budget",
                      duration_text(trial.took), duration_text(first_run_took_)));
    if (is_unconfirmed_)
      report.notes.emplace_back("the budget ran out before a longer timeout had passed, so it may only be slow");
    if (trial.totals.raced != 0)
      report.notes.emplace_back("the host launched a kernel while others ran by themselves, so a replay may differ");
    if (trial.has_hung()) {
      findings_.add(std::move(report));
      return exit_stalled;
    }
    report.notes.push_back(
        fmt::format("the command {} under this schedule; the replay shows its output", ending_of(trial.status)));
    findings_.add(std::move(report));
    return WIFEXITED(trial.status) ? WEXITSTATUS(trial.status) : 128 + WTERMSIG(trial.status);
  }

  int tell_of_nothing() {
    if (!warnings_.findings.empty()) findings_.add(warnings_);
    spdlog::info("no hang in {} schedules ({}{}): {}", covered_.runs, duration_text(Trials::Clock::now() - started_),
                 trials_.is_interrupted()             ? ", interrupted"
                 : covered_.runs < options_.schedules ? ", the whole budget"
                                                      : "",
                 covered_.text());
    spdlog::info("this is no proof: other schedules, other inputs and weak memory were not tried");
    return trials_.is_interrupted() ? 128 + SIGINT : findings_.fails_the_run() ? exit_stalled : 0;
  }

  const ExploreOptions& options_;
  Findings findings_;
  Trials trials_;
  Space space_;
  Duration first_run_took_{};
  std::optional<Duration> patience_;
  bool is_unconfirmed_ = false;
  Coverage covered_;
  Report warnings_;
  std::set<std::pair<Kind, Site>> warned_of_;
  Trials::Clock::time_point started_ = Trials::Clock::now(), shown_ = started_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace

int explore(const ExploreOptions& options) { return Explorer(options).explore(); }

}  // namespace warpdog
