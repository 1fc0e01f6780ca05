#include "machine.hpp"

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <warpdog/detail/parse.hpp>

namespace warpdog::cpu {
namespace {

constexpr unsigned most_devices = 8;
constexpr int exit_bad_setting = 125;  // as the warpdog command does

unsigned setting(const char* name, unsigned usual, unsigned most) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return usual;
  if (const auto number = detail::parse_number<unsigned>(value, 1, most)) return *number;
  std::fprintf(stderr, "warpdog: %s must be a number from 1 to %u\n", name, most);
  std::_Exit(exit_bad_setting);
}

detail::patience read_patience() {
  try {
    return detail::patience::from_environment();
  } catch (const std::invalid_argument& failure) {
    std::fprintf(stderr, "warpdog: %s\n", failure.what());
    std::_Exit(exit_bad_setting);
  }
}

Machine read_machine() {
  const char* text = std::getenv(layout::schedule_variable);
  const auto schedule = layout::parse_schedule(text != nullptr && *text != '\0' ? text : "v1");
  if (!schedule) {
    std::fprintf(stderr, "warpdog: %s must be %s\n", layout::schedule_variable, layout::schedule_syntax);
    std::_Exit(exit_bad_setting);
  }
  const auto sms = static_cast<unsigned>(schedule->room != 0 ? schedule->room : schedule->sms);
  return {setting("WARPDOG_CPU_DEVICES", 1, most_devices),
          sms != 0 ? sms : setting("WARPDOG_CPU_SMS", layout::usual_sms, layout::most_sms),
          schedule->room != 0 ? 1U : layout::usual_blocks_per_sm, *schedule, read_patience()};
}

}  // namespace

const Machine& machine() {
  static const Machine configured = read_machine();
  return configured;
}

}  // namespace warpdog::cpu
