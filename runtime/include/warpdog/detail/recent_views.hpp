// The last few barriers of which a thread has made a view. A view counts rounds by itself, so a second one of the same
// barrier would be out of step. The barrier cannot tell, since the replays of a CUDA graph look like one launch to it.
#pragma once

#include <warpdog/detail/thread.hpp>

namespace warpdog::detail {

// It takes no register after a kernel's last view has been made.
class recent_views {
 public:
  // False if it is among them already.
  __device__ __forceinline__ bool add(const word* barrier) {
    const bool is_new = barrier != first_ && barrier != last_[0] && barrier != last_[1] && barrier != last_[2];
    if (first_ == nullptr) first_ = barrier;
    last_[2] = last_[1];
    last_[1] = last_[0];
    last_[0] = barrier;
    return is_new;
  }

 private:
  const word* first_ = nullptr;
  const word* last_[3] = {};
};

}  // namespace warpdog::detail
