// How host code reads and writes a board that others are using at the same time.
#pragma once

#include <chrono>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include <warpdog/layout/board.hpp>

namespace warpdog::layout {

inline word read(const word& shared) { return __atomic_load_n(&shared, __ATOMIC_ACQUIRE); }
inline void write(word& shared, word value) { __atomic_store_n(&shared, value, __ATOMIC_RELEASE); }

template <std::size_t Size>
std::string read_text(const char (&shared)[Size]) {
  return {shared, strnlen(shared, Size)};
}

template <std::size_t Size>
void write_text(char (&shared)[Size], std::string_view text) {
  shared[text.copy(shared, Size - 1)] = '\0';
}

// Replaces the current command, and returns the new one.
inline word give_command(board& to, verb what, std::size_t items = 0) {
  const word given = command::serial::put(command::serial::wide(read(to.command)) + 1) | command::items::put(items) |
                     command::what::put(static_cast<word>(what));
  write(to.command, given);
  return given;
}

// The answer at this position of the ring, if all its words have arrived and it answers this roll call.
inline std::optional<answer> read_answer(const board& from, word position, word call) {
  word words[answer_words];
  std::memcpy(words, &from.answers[position % max_answers], sizeof words);
  word checksum = 0;
  for (std::uint32_t i = 0; i + 1 < answer_words; ++i) checksum = mix(checksum, words[i]);
  answer copy;
  std::memcpy(&copy, words, sizeof copy);
  if (copy.call != command::serial::get(call) || copy.checksum != checksum) return std::nullopt;
  return copy;
}

inline std::chrono::nanoseconds waited(word since, word pulse) {
  return std::chrono::nanoseconds(moment::put(moment::get(pulse) - since));
}

// Fills in a lock that is known only by its address, if that is in this object.
inline void identify(lock& which, const object& in, word object_address) {
  const word index = (which.address - object_address) / sizeof(word) / in.stride;
  if (which.id != 0 || which.address < object_address || index >= in.count) return;
  which.id = in.serial << 32 | index;
  constexpr std::size_t longest_name = sizeof which.name - sizeof "[4294967295]";
  write_text(which.name,
             read_text(in.name).substr(0, longest_name) + (in.count > 1 ? "[" + std::to_string(index) + "]" : ""));
}

// Empty if no long waiter has brought this string to the board.
inline std::string read_string(const board& from, word key) {
  for (const string& entry : from.strings)
    if (key != 0 && read(entry.key) == key) return read_text(entry.text);
  return {};
}

}  // namespace warpdog::layout
