#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace warpdog::detail {

constexpr const char* thread_name = "warpdog";

// Starts a thread with all signals blocked, so that the program's handlers run only in the program's own threads.
template <class Body>
std::thread quiet_thread(Body body) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_setname_np(thread.native_handle(), thread_name);
  return thread;
}

}  // namespace warpdog::detail
