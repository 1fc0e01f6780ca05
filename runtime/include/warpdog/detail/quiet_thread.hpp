#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace warpdog::detail {

// A thread that leaves the program's signals to the program's threads.
template <class Body>
std::thread quiet_thread(Body body) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace warpdog::detail
