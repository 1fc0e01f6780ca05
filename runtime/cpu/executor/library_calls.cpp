// Each function tells the scheduler which bytes it is about to write, and then calls the C library.
#include <warpdog/cpu/library_calls.hpp>

#include <cstring>
#include <ctime>

#include "scheduler.hpp"

namespace {

// It is always inlined, so that the return address is in the caller's source.
template <class Byte>
[[gnu::always_inline]] inline Byte* written(Byte* to, size_t size) {
  if (warpdog::cpu::is_in_kernel() && size != 0)
    warpdog::cpu::Scheduler::Call(__builtin_return_address(0)).note_range_write(to, size, true);
  return to;
}

// Appends at most `most` characters, and a terminator.
[[gnu::always_inline]] inline char* appended(char* to, const char* from, size_t most) {
  written(to + std::strlen(to), strnlen(from, most) + 1);
  return to;
}

constexpr size_t unlimited = PTRDIFF_MAX;

}  // namespace

long warpdog_clock() noexcept {
  return warpdog::cpu::is_in_kernel() ? static_cast<long>(warpdog::cpu::Scheduler::Call().read_clock()) : std::clock();
}

// NOLINTBEGIN(bugprone-not-null-terminated-result): they do what the program has asked for
void* warpdog_memcpy(void* to, const void* from, size_t size) noexcept {
  return std::memcpy(written(to, size), from, size);
}
void* warpdog_memmove(void* to, const void* from, size_t size) noexcept {
  return std::memmove(written(to, size), from, size);
}
void* warpdog_mempcpy(void* to, const void* from, size_t size) noexcept {
  return mempcpy(written(to, size), from, size);
}
void* warpdog_memccpy(void* to, const void* from, int last, size_t size) noexcept {
  const auto* found = static_cast<const char*>(std::memchr(from, last, size));
  const size_t copied = found != nullptr ? static_cast<size_t>(found - static_cast<const char*>(from)) + 1 : size;
  return memccpy(written(to, copied), from, last, size);
}
void* warpdog_memset(void* to, int value, size_t size) noexcept { return std::memset(written(to, size), value, size); }
void warpdog_bcopy(const void* from, void* to, size_t size) noexcept { std::memmove(written(to, size), from, size); }
void warpdog_bzero(void* to, size_t size) noexcept { std::memset(written(to, size), 0, size); }
char* warpdog_strcpy(char* to, const char* from) noexcept {
  return std::strcpy(written(to, std::strlen(from) + 1), from);
}
char* warpdog_stpcpy(char* to, const char* from) noexcept { return stpcpy(written(to, std::strlen(from) + 1), from); }
char* warpdog_strcat(char* to, const char* from) noexcept { return std::strcat(appended(to, from, unlimited), from); }
char* warpdog_strncpy(char* to, const char* from, size_t size) noexcept {
  return std::strncpy(written(to, size), from, size);
}
char* warpdog_stpncpy(char* to, const char* from, size_t size) noexcept {
  return stpncpy(written(to, size), from, size);
}
char* warpdog_strncat(char* to, const char* from, size_t size) noexcept {
  return std::strncat(appended(to, from, size), from, size);
}

void* warpdog_memcpy_chk(void* to, const void* from, size_t size, size_t room) noexcept {
  return __builtin___memcpy_chk(written(to, std::min(size, room)), from, size, room);
}
void* warpdog_memmove_chk(void* to, const void* from, size_t size, size_t room) noexcept {
  return __builtin___memmove_chk(written(to, std::min(size, room)), from, size, room);
}
void* warpdog_mempcpy_chk(void* to, const void* from, size_t size, size_t room) noexcept {
  return __builtin___mempcpy_chk(written(to, std::min(size, room)), from, size, room);
}
void* warpdog_memset_chk(void* to, int value, size_t size, size_t room) noexcept {
  return __builtin___memset_chk(written(to, std::min(size, room)), value, size, room);
}
char* warpdog_strcpy_chk(char* to, const char* from, size_t room) noexcept {
  return __builtin___strcpy_chk(written(to, std::min(std::strlen(from) + 1, room)), from, room);
}
char* warpdog_stpcpy_chk(char* to, const char* from, size_t room) noexcept {
  return __builtin___stpcpy_chk(written(to, std::min(std::strlen(from) + 1, room)), from, room);
}
char* warpdog_strcat_chk(char* to, const char* from, size_t room) noexcept {
  return __builtin___strcat_chk(appended(to, from, unlimited), from, room);
}
char* warpdog_strncpy_chk(char* to, const char* from, size_t size, size_t room) noexcept {
  return __builtin___strncpy_chk(written(to, std::min(size, room)), from, size, room);
}
char* warpdog_stpncpy_chk(char* to, const char* from, size_t size, size_t room) noexcept {
  return __builtin___stpncpy_chk(written(to, std::min(size, room)), from, size, room);
}
char* warpdog_strncat_chk(char* to, const char* from, size_t size, size_t room) noexcept {
  return __builtin___strncat_chk(appended(to, from, size), from, size, room);
}
// NOLINTEND(bugprone-not-null-terminated-result)
