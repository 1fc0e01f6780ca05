#include "stack.hpp"

#include <unwind.h>

#include <cstring>
#include <utility>

namespace warpdog::cpu {
namespace {

// By their DWARF numbers.
#if defined(__x86_64__)
constexpr std::array preserved_registers = {3, 6, 12, 13, 14, 15};
#elif defined(__aarch64__)
constexpr std::array preserved_registers = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79};
#else
#error "the CPU executor runs on x86-64 and AArch64"
#endif

// Goes outwards for as long as `visit` returns true.
template <class Visit>
void unwind(Visit visit) {
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* function) {
        return (*static_cast<Visit*>(function))(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &visit);
}

}  // namespace

Trace take_trace() {
  Trace trace{};
  std::size_t depth = 0;
  unwind([&](_Unwind_Context* frame) {
    // A frame that a signal has interrupted is at its instruction, and any other is just past its call. Those
    // within it are the handler's.
    int is_interrupted = 0;
    const std::uintptr_t pc = _Unwind_GetIPInfo(frame, &is_interrupted);
    if (is_interrupted != 0) std::fill_n(trace.begin(), std::exchange(depth, 0), 0);
    trace[depth++] = is_interrupted != 0 ? pc + 1 : pc;
    return depth < trace.size();
  });
  return trace;
}

word hash_state(const void* pc, const void* top) {
  word hash = 0;
  unwind([&](_Unwind_Context* frame) {
    if (_Unwind_GetIP(frame) != reinterpret_cast<std::uintptr_t>(pc)) return true;
    hash = layout::mix(0, _Unwind_GetIP(frame));
    for (const int number : preserved_registers) hash = layout::mix(hash, _Unwind_GetGR(frame, number));
    for (const auto* at = reinterpret_cast<const word*>(_Unwind_GetCFA(frame)); at < top; ++at)
      hash = layout::mix(hash, *at);
    return false;
  });
  // If the frame cannot be found, each call gives a new hash, so that an unknown state never counts as a repeat.
  static word unknown = 0;
  return hash != 0 ? hash : ++unknown;
}

}  // namespace warpdog::cpu
