// When a program that has no watchdog warns of a stall that is not proven, and when it traps.
#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

#include <warpdog/detail/parse.hpp>

namespace warpdog::detail {

struct patience {
  enum class verdict { wait, warn, trap };

  // Throws std::invalid_argument if a variable is not understood.
  static patience from_environment() {
    return {time_in("WARPDOG_WARN_AFTER", std::chrono::seconds(120)), time_in("WARPDOG_TRAP_AFTER", std::nullopt)};
  }

  [[nodiscard]] verdict after(std::chrono::nanoseconds stalled) const {
    if (trap_after && stalled >= *trap_after) return verdict::trap;
    return warn_after && stalled >= *warn_after ? verdict::warn : verdict::wait;
  }

  // The limit that was passed, for a verdict other than `wait`.
  [[nodiscard]] double seconds_for(verdict reached) const {
    const auto time = reached == verdict::trap ? trap_after : warn_after;
    return std::chrono::duration<double>(time.value_or(std::chrono::milliseconds())).count();
  }

  // How a message about the stall ends.
  static const char* consequence_of(verdict reached) {
    return reached == verdict::trap ? "trapping. Start the program with `warpdog run` to learn why."
                                    : "it may only be slow, so it goes on. WARPDOG_TRAP_AFTER would end it, and "
                                      "`warpdog run` would say why.";
  }

  std::optional<std::chrono::milliseconds> warn_after, trap_after;

 private:
  static std::optional<std::chrono::milliseconds> time_in(const char* variable,
                                                          std::optional<std::chrono::milliseconds> otherwise) {
    const char* text = std::getenv(variable);
    if (text == nullptr || *text == '\0') return otherwise;
    if (std::string_view(text) == "off") return std::nullopt;
    if (const auto time = parse_duration(text)) return time;
    throw std::invalid_argument(std::string(variable) + " must be off, or " + duration_syntax);
  }
};

}  // namespace warpdog::detail
