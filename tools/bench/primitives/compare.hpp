// Times warpdog beside its peers, in turns, and prints one row of a table for each peer.
#pragma once

#include <functional>

#include "../../../examples/support.hpp"

namespace bench {

struct contender {
  template <class... Parameters>
  contender(const char* called, void (*of)(Parameters...), std::function<void()> starts)
      : name(called), kernel(reinterpret_cast<const void*>(of)), run(std::move(starts)) {}

  const char* name;
  const void* kernel;
  std::function<void()> run;
};

struct work {
  const char* name;
  unsigned blocks;
  unsigned steps;  // the time of a run is divided by this
  // Asked after every run. It also makes ready for the next.
  std::function<bool()> is_right;
};

void compare(const work& what, const contender& ours, const std::vector<contender>& peers);

unsigned sm_count();

// Cooperatively, so that a grid that does not fit is an error for all contenders alike.
template <class... Parameters, class... Arguments>
contender resident(const char* name, void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                   Arguments... arguments) {
  return {name, kernel, [=]() mutable {
            void* all[] = {&arguments...};
            support::check(cudaLaunchCooperativeKernel(kernel, blocks, threads, all));
          }};
}

// Whether a counter has this value. It is left at zero.
bool take(const support::device_array<unsigned>& counter, unsigned expected);

void barriers();
void reductions();
void locks();
void turnstiles();
void solvers();
void marks();
void block_barriers();

}  // namespace bench
