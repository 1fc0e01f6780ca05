// A second process beside `warpdog run`, in its process group. A signal that it gets too was sent to the whole group,
// and it takes over the watch if `warpdog run` is killed, or ends before all of the job has.
#pragma once

#include <functional>

#include <warpdog/detail/descriptor.hpp>

namespace warpdog {

class Keeper {
 public:
  enum class Occasion { killed, handed_over };

  // It is a fork, so no thread may have been started. `take_over` runs there, and it ends when that returns.
  explicit Keeper(const std::function<void(Occasion)>& take_over);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper();

  // Since this was last asked.
  [[nodiscard]] bool has_got(int signal) const;
  void hand_over();

 private:
  detail::descriptor socket_;
  pid_t id_ = 0;
};

}  // namespace warpdog
