#pragma once

#include <future>
#include <thread>

namespace warpdog {

// As std::async, but nobody has to wait for it: it may be blocked by a hung process.
template <class Body>
auto detached(Body body) {
  std::packaged_task task(std::move(body));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

template <class T>
bool is_ready(const std::future<T>& result) {
  return result.valid() && result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace warpdog
