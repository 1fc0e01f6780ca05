#include "daemon/policy/decide.hpp"

#include "instrumentation/model/collective_kernel.hpp"

namespace warpdog {
namespace {

int strength_of(Response response) {
  switch (response) {
    case Response::leave: return 0;
    case Response::suppress: return 1;
    case Response::suspect: return 2;
    case Response::warn: return 3;
    case Response::report: return 4;
    case Response::recover: return 5;
    case Response::abort: break;
  }
  return 6;
}

// The lines by which a user may suppress it: that of its root wait, each line of a divergent barrier, and the line at
// which a runaway has been found.
std::vector<Site> sites_of(const WaitGraph& graph, const Finding& finding) {
  std::vector<Site> sites = {finding.site};
  const Stall* stall = std::get_if<Stall>(&finding.details);
  if (stall != nullptr && stall->runaway_at) sites.push_back(graph.waits[*stall->runaway_at].where.site);
  if (stall != nullptr && finding.kind == Kind::divergent_barrier)
    for (const std::size_t wait : stall->cause.waits) sites.push_back(graph.waits[wait].where.site);
  return sites;
}

bool can_recover(const WaitGraph& graph, const Cause& cause) {
  // Only waits can be cancelled, and a block that is in none would keep the kernel from ending.
  const auto runs = [](const Blame& blame) {
    return blame.state == BlockState::running || blame.state == BlockState::unknown;
  };
  return std::ranges::none_of(cause.culprits, runs) && std::ranges::none_of(cause.candidates, runs) &&
         std::ranges::all_of(cause.all_waits(), [&](std::size_t wait) {
           return std::ranges::all_of(graph.waits[wait].waiters, &Waiter::recoverable);
         });
}

// A checked barrier holds its threads until it is told to let them through.
bool can_go_on(const WaitGraph& graph, const Cause& cause) {
  return std::ranges::all_of(cause.all_waits(), [&](std::size_t wait) {
    const std::optional<Divergence>& divergence = graph.waits[wait].divergence;
    return !divergence || divergence->can_be_let_through;
  });
}

Duration age_of(const Diagnosis& diagnosis, const Finding& finding) {
  if (const LongRun* run = std::get_if<LongRun>(&finding.details)) return run->time.total;
  const Stall* stall = std::get_if<Stall>(&finding.details);
  if (stall == nullptr) return {};
  Duration longest{};
  for (const std::size_t index : stall->cause.all_waits()) {
    const std::optional<WaitTime>& time = diagnosis.graph.waits[index].time;
    longest = std::max(longest, time ? time->waited : diagnosis.view_of(finding).silent);
  }
  return longest;
}

class Decider {
 public:
  Decider(const Diagnosis& diagnosis, const Policy& policy)
      : diagnosis_(diagnosis), findings_(diagnosis.findings), policy_(policy), decisions_(findings_.size()) {}

  std::vector<Decision> decide() {
    for (std::size_t index = 0; index < findings_.size(); ++index) {
      const Decision own = by_itself(index);
      for (const std::size_t told : own.response == Response::suppress ? std::vector{index} : told_for(index))
        raise(told, own);
    }
    add_rest_of_samples();
    const bool aborts = std::ranges::count(decisions_, Response::abort, &Decision::response) != 0;
    for (Decision& decision : decisions_)
      if (aborts && decision.response == Response::recover) decision.response = Response::abort;
    std::erase_if(decisions_, [](const Decision& decision) { return decision.response == Response::leave; });
    return decisions_;
  }

 private:
  [[nodiscard]] bool is_suppressed(std::size_t index) const {
    const Finding& finding = findings_[index];
    return std::ranges::any_of(policy_.suppressions, [&](const Suppression& rule) {
      return rule.matches(finding.kind, sites_of(diagnosis_.graph, finding));
    });
  }

  [[nodiscard]] bool is_of_a_board(std::size_t index) const {
    return diagnosis_.view_of(findings_[index]).evidence == Evidence::board;
  }

  [[nodiscard]] Decision by_itself(std::size_t index) const {
    const Finding& finding = findings_[index];
    const Stall* stall = std::get_if<Stall>(&finding.details);
    const LongRun* run = std::get_if<LongRun>(&finding.details);
    Decision decision = stall != nullptr ? on_stall(finding, *stall)
                        : run != nullptr ? on_long_run(finding, *run)
                                         : Decision{.response = Response::warn};
    decision.trigger = index;
    if (decision.response == Response::leave) return decision;
    // That a kernel runs long is a runaway only until it is known what it is doing.
    const bool is_told_as_itself = run == nullptr || told_for(index).front() == index;
    if (is_told_as_itself && is_suppressed(index))
      decision.response = decision.response == Response::suspect ? Response::leave : Response::suppress;
    const bool lets_it_go_on = decision.response == Response::suppress || decision.response == Response::report;
    if (stall != nullptr && lets_it_go_on && !can_go_on(diagnosis_.graph, stall->cause))
      std::tie(decision.response, decision.obstacle) =
          std::pair(Response::abort, Decision::Obstacle::too_many_divergent_barriers);
    return decision;
  }

  [[nodiscard]] Decision on_stall(const Finding& finding, const Stall& stall) const {
    const DeviceView& view = diagnosis_.view_of(finding);
    if (finding.certainty == Certainty::proven) return end(finding, std::nullopt);
    if (policy_.ends_livelocks_at_once && view.motion == Motion::circling && view.is_sealed)
      return end(finding, Timeout::stall);

    const bool is_due = stall.silent_for >= policy_.first_stall_limit();
    const bool is_starved = finding.kind == Kind::starved;
    // Others are getting on with their work, so these may well end by themselves, however long they take.
    if (stall.is_queued || (is_starved && !policy_.starving_is_a_stall))
      return {.response = is_due ? Response::warn : Response::leave};
    if (policy_.stall_timeout && stall.silent_for >= *policy_.stall_timeout) return end(finding, Timeout::stall);
    if (is_due && is_starved && !policy_.stall_timeout) return {.response = Response::report};
    if (is_due) return {.response = Response::warn, .timeout = Timeout::stall};
    return {.response = !is_starved && stall.silent_for >= suspicious_silence ? Response::suspect : Response::leave};
  }

  // It is one wait, for the other ranks, unless a timeout names it. `rule` is the general one.
  [[nodiscard]] Decision on_collective(const Finding& finding, const LongRun& run, const KernelTimeout* rule) const {
    const Duration waited = run.time.without_progress;
    if (policy_.stall_timeout && waited >= *policy_.stall_timeout) return end(finding, Timeout::stall);
    if (rule != nullptr && rule->time && waited >= *rule->time) return end(finding, Timeout::kernel);
    if (waited >= policy_.first_stall_limit()) return {.response = Response::warn, .timeout = Timeout::stall};
    return {.response = waited >= suspicious_silence ? Response::suspect : Response::leave};
  }

  [[nodiscard]] Decision on_long_run(const Finding& finding, const LongRun& run) const {
    const Launch& launch = diagnosis_.graph.launches[finding.launch];
    const KernelTimeout* rule = policy_.timeout_for(launch.name);

    if (is_collective(launch.name) && !launch.backlog && (rule == nullptr || rule->pattern.empty()))
      return on_collective(finding, run, rule);
    if (rule != nullptr && !rule->time) return {};
    // A backlog may be many kernels, or none that runs.
    if (rule != nullptr && !launch.backlog) {
      // Progress excuses a kernel from the general timeout, but not from one that names it.
      if ((rule->pattern.empty() ? run.time.without_progress : run.time.total) >= *rule->time)
        return end(finding, Timeout::kernel);
    } else if (run.time.without_progress >= policy_.kernel_warning) {
      return {.response = Response::warn, .timeout = Timeout::kernel};
    }
    return {.response = run.time.without_progress >= suspicious_run ? Response::suspect : Response::leave};
  }

  [[nodiscard]] Decision end(const Finding& finding, std::optional<Timeout> timeout) const {
    if (policy_.on_stall == OnStall::report) return {.response = Response::report, .timeout = timeout};
    const Stall* stall = std::get_if<Stall>(&finding.details);
    if (policy_.on_stall == OnStall::abort || stall == nullptr ||
        diagnosis_.view_of(finding).evidence != Evidence::board)
      return {.response = Response::abort, .timeout = timeout};
    if (can_recover(diagnosis_.graph, stall->cause)) return {.response = Response::recover, .timeout = timeout};
    return {.response = Response::abort, .timeout = timeout, .obstacle = Decision::Obstacle::not_recoverable};
  }

  // A response is told through the findings that know most: those of a board, or else those of a sample.
  [[nodiscard]] std::vector<std::size_t> told_for(std::size_t index) const {
    std::vector<std::size_t> of_boards, of_samples;
    for (const std::size_t better : findings_[index].explained_by) {
      if (!is_of_a_board(better))
        of_samples.push_back(better);
      else if (!is_suppressed(better))
        of_boards.push_back(better);
    }
    return !of_boards.empty() ? of_boards : !of_samples.empty() ? of_samples : std::vector{index};
  }

  void raise(std::size_t told, Decision decision) {
    decision.finding = told;
    if (told != decision.trigger && is_suppressed(told))
      decision.response =
          strength_of(decision.response) > strength_of(Response::suspect) ? Response::suppress : Response::leave;
    const int gain = strength_of(decision.response) - strength_of(decisions_[told].response);
    if (gain > 0 || (gain == 0 && told == decision.trigger)) decisions_[told] = decision;
  }

  // Kernels that wait for each other pass their timeouts moments apart, and the job ends with the first.
  void add_rest_of_samples() {
    const auto first = std::ranges::find_if(decisions_, [&](const Decision& decision) {
      return decision.response == Response::abort && decision.timeout == Timeout::kernel &&
             diagnosis_.graph.launches[findings_[decision.finding].launch].sample;
    });
    if (first == decisions_.end()) return;
    const Decision ending = *first;
    for (std::size_t index = 0; index < findings_.size(); ++index)
      if (diagnosis_.graph.launches[findings_[index].launch].sample && findings_[index].explained_by.empty())
        raise(index, ending);
  }

  const Diagnosis& diagnosis_;
  const std::vector<Finding>& findings_;
  const Policy& policy_;
  std::vector<Decision> decisions_;  // by finding
};

}  // namespace

Duration age_of(const Diagnosis& diagnosis, const Decision& decision) {
  return std::max(age_of(diagnosis, diagnosis.findings[decision.finding]),
                  age_of(diagnosis, diagnosis.findings[decision.trigger]));
}

std::vector<Decision> decide(const Diagnosis& diagnosis, const Policy& policy) {
  return Decider(diagnosis, policy).decide();
}

}  // namespace warpdog
