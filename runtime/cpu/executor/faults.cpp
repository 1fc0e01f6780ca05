#include "faults.hpp"

#include <array>
#include <csignal>
#include <cstdio>

#include "allocations.hpp"
#include "scheduler.hpp"
#include "symbols.hpp"

namespace warpdog::cpu {
namespace {

constexpr std::array fault_signals = {SIGSEGV, SIGBUS, SIGFPE};
std::array<struct sigaction, NSIG> earlier_actions;
thread_local bool runs_kernels = false;

std::string index_text(uint3 index, dim3 size) {
  std::string x = std::to_string(index.x);
  if (size.y == 1 && size.z == 1) return x;
  return "(" + x + ", " + std::to_string(index.y) + ", " + std::to_string(index.z) + ")";
}

std::string deed_of(int signal, const void* at, const Thread& thread) {
  if (signal == SIGFPE) return "divides by zero";
  if (reinterpret_cast<word>(thread.stack_top) - reinterpret_cast<word>(at) <= Stacks::size)
    return "overflows its stack";
  std::array<char, sizeof "0x" + 2 * sizeof(word)> address{};
  std::snprintf(address.data(), address.size(), "0x%llx", reinterpret_cast<unsigned long long>(at));
  std::string deed = std::string("uses the bad address ") + address.data();
  if (const auto overrun = Allocations::instance().overrun_by(at))
    deed += ", at byte " + std::to_string(static_cast<const char*>(at) - overrun->first) + " of allocation " +
            std::to_string(overrun->number) + ", which has " + std::to_string(overrun->size);
  return deed;
}

// Host code gets the action that the program had set. Once that is in force again, the instruction faults again.
void on_fault(int signal, siginfo_t* details, void* context) {
  const struct sigaction& earlier = earlier_actions[static_cast<std::size_t>(signal)];
  const bool was_sent = details->si_code <= 0;
  if (const Thread* thread = runs_kernels && !was_sent ? Scheduler::instance().thread_on_its_turn() : nullptr) {
    steps_left = 0;
    report_fault(*thread, take_trace(), deed_of(signal, details->si_addr, *thread));
  } else if (earlier.sa_handler != SIG_DFL && earlier.sa_handler != SIG_IGN) {
    return (earlier.sa_flags & SA_SIGINFO) != 0 ? earlier.sa_sigaction(signal, details, context)
                                                : earlier.sa_handler(signal);
  }
  sigaction(signal, &earlier, nullptr);
  if (was_sent) raise(signal);
}

}  // namespace

void report_fault(const Thread& thread, const Trace& trace, std::string_view deed) {
  const Block& block = *thread.block;
  std::string text = "warpdog: thread " + index_text(thread.coordinates, block.grid.threads) + " of block " +
                     index_text(block.coordinates, block.grid.blocks) + " of " + block.grid.name + " " +
                     std::string(deed) + "\n";
  const char* lead = "  at ";
  for (const SourceLine& line : lines_of(trace))
    text += std::exchange(lead, "  called from ") + line.file + ":" + std::to_string(line.line) + "\n";
  std::fputs(text.c_str(), stderr);
}

void report_signals_in_kernels() {
  runs_kernels = true;
  // The thread's own stack may be what has run out. This one is never freed, like the scheduler.
  constexpr std::size_t stack_bytes = std::size_t{1} << 20;
  const stack_t stack{.ss_sp = std::malloc(stack_bytes), .ss_flags = 0, .ss_size = stack_bytes};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : fault_signals) {
    sigaction(signal, &action, &earlier_actions[static_cast<std::size_t>(signal)]);
    sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace warpdog::cpu
