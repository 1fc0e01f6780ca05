// What is done about findings. Without a timeout from the user, only a proof ends a job.
#pragma once

#include "daemon/policy/policy.hpp"

namespace warpdog {

enum class Response {
  leave,
  suppress,  // it would be told, but the user has asked for it to be left alone
  suspect,   // it is told only if somebody else ends the job now
  warn,
  report,   // it is an error, and the job goes on
  recover,  // its waits are cancelled
  abort,
};

enum class Timeout { stall, kernel };

struct Decision {
  // Why a job is aborted though the user has asked for something milder.
  enum class Obstacle { not_recoverable, too_many_divergent_barriers };

  std::size_t finding = 0;  // the one to tell
  std::size_t trigger = 0;  // the one that calls for this response: the same, or one that it explains
  Response response = Response::leave;
  std::optional<Timeout> timeout;  // that has passed or, for a warning, that would have ended the job
  std::optional<Obstacle> obstacle;
};

constexpr bool is_error(Response response) {
  return response == Response::report || response == Response::recover || response == Response::abort;
}

// For how long what it is about has lasted.
Duration age_of(const Diagnosis& diagnosis, const Decision& decision);

// One for each finding that is not left alone, in their order. It does no I/O and reads no clock.
std::vector<Decision> decide(const Diagnosis& diagnosis, const Policy& policy);

}  // namespace warpdog
