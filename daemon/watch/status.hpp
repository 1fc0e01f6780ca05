// What a watched process is doing now, and the answers that a watchdog gives to tools.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

enum class State { idle, running, waiting, suspect, stalled };

// From the least to the most worrying.
constexpr auto state_names = std::to_array<Named<State>>({{State::idle, "idle"},
                                                          {State::running, "running"},
                                                          {State::waiting, "waiting"},
                                                          {State::suspect, "suspect"},
                                                          {State::stalled, "stalled"}});

inline std::string_view name_of(State state) { return name_in(state_names, state); }

inline std::ptrdiff_t urgency_of(State state) {
  return std::ranges::find(state_names, state, &Named<State>::value) - state_names.begin();
}

struct KernelStatus {
  std::string name;
  Extent grid;
  Index running_ms = 0;  // at least
  // Only those who wait long can tell the states of blocks, so all are zero while nobody does.
  std::size_t working = 0, waiting = 0, exited = 0, not_started = 0;
};

struct Status {
  int process = 0;
  std::string name, job, rank;
  State state = State::idle;
  std::vector<KernelStatus> kernels;
  Index beating = 0;  // blocks, since a status was last taken
  double steps_per_second = 0;

  void raise_to(State other) { state = std::ranges::max(state, other, {}, urgency_of); }
};

// A board and a log may each know a part of one kernel. Those of boards come first.
void join_kernels(std::vector<KernelStatus>& kernels);

// The answer to a status request.
std::string to_json(const std::vector<Status>& processes);
// Throws std::runtime_error if it is not that.
std::vector<Status> statuses_from_json(std::string_view text);

// Any other request is answered with a report in JSON, or with one of these and a line that says why not.
constexpr char not_here = '?', refused = '!';

}  // namespace warpdog
