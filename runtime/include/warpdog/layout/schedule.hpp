// All that a run on the CPU executor depends on, beside the program and its input. Its text, such as
// "v1,room=3,seed=12", is what a replay command holds; a change to what any text means needs a new version.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include <warpdog/layout/word.hpp>

namespace warpdog::layout {

constexpr const char* schedule_variable = "WARPDOG_CPU_SCHEDULE";
constexpr const char* schedule_syntax = "a schedule that `warpdog explore` has printed, such as v1,room=3,seed=12";
constexpr word most_sms = 256, most_room = 4096;
// The executor's machine, unless a schedule says otherwise.
constexpr unsigned usual_sms = 4, threads_per_sm = 2048, usual_blocks_per_sm = 32;

// Zero is the default for each field.
struct schedule {
  word sms = 0;
  word room = 0;    // in place of `sms`: so many SMs, which hold one block each
  word starts = 0;  // seeds the order in which blocks start; 1 is from last to first
  word seed = 0;    // of the threads' priorities, and of where they are held up
  word delays = 0;  // the most times that a thread is held up
  word span = 0;    // about how many volatile and atomic accesses a run makes
};

struct schedule_field {
  std::string_view name;
  word schedule::*member;
  word most;
};

constexpr schedule_field schedule_fields[] = {
    {"sms", &schedule::sms, most_sms},       {"room", &schedule::room, most_room},
    {"starts", &schedule::starts, ~word{0}}, {"seed", &schedule::seed, ~word{0}},
    {"delays", &schedule::delays, ~word{0}}, {"span", &schedule::span, ~word{0}}};

inline std::string text_of(const schedule& plan) {
  std::string text = "v1";
  for (const schedule_field& field : schedule_fields)
    if (plan.*field.member != 0) text.append(",").append(field.name).append("=" + std::to_string(plan.*field.member));
  return text;
}

inline std::optional<schedule> parse_schedule(std::string_view text) {
  if (text.substr(0, 2) != "v1") return std::nullopt;
  schedule plan;
  for (text.remove_prefix(2); !text.empty();) {
    const std::size_t equals = text.find('=');
    const auto* field =
        std::find_if(std::begin(schedule_fields), std::end(schedule_fields),
                     [&](const schedule_field& each) { return each.name == text.substr(1, equals - 1); });
    if (text.front() != ',' || equals == std::string_view::npos || field == std::end(schedule_fields))
      return std::nullopt;
    const auto [end, status] =
        std::from_chars(text.data() + equals + 1, text.data() + text.size(), plan.*field->member);
    if (status != std::errc() || plan.*field->member > field->most) return std::nullopt;
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  }
  return plan;
}

}  // namespace warpdog::layout
