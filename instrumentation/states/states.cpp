#include "instrumentation/states/waits.hpp"

namespace warpdog::states {
namespace {

bool is_users(const Site& site) {
  constexpr std::array libraries = {"/include/cuda/",   "/usr/include/",     "/usr/lib/",
                                    "/usr/local/cuda",  "/bin/../include/",  "/include/cccl/",
                                    "-linux/include/",  "/include/cutlass/", "/include/cute/",
                                    "/include/cub/",    "/include/warpdog/", "/include/cooperative_groups",
                                    "/triton/language/"};
  return std::ranges::none_of(libraries, [&](const char* part) { return site.file.find(part) != std::string::npos; });
}

}  // namespace

std::optional<Site> users_line(const std::vector<Site>& stack) {
  const auto outermost = std::find_if(stack.rbegin(), stack.rend(), is_users);
  if (outermost == stack.rend()) return std::nullopt;
  return *std::ranges::find(stack, outermost->file, &Site::file);
}

Ranges threads_apart_from(const Block& block, Doing doing) {
  Ranges threads;
  for (const Lanes& group : block.groups)
    if (group.state.doing != doing) threads += threads_of(group.who);
  return threads;
}

Wait wait_at(const Launch& launch, const State& state, Primitive primitive, std::string name) {
  return {.kernel = launch.number,
          .primitive = primitive,
          .name = std::move(name),
          .site = state.where->site,
          .stack = state.where->stack,
          .history = state.word != nullptr ? state.word->history : std::vector<Event>(),
          .is_poll = state.doing >= Doing::polling && state.doing <= Doing::polling_shared,
          .waited = Duration::max(),
          .quiet = Duration::max()};
}

std::vector<Wait> waits_in(const Launch& launch) {
  std::vector<Wait> waits = waits_between_blocks(launch);
  std::ranges::move(waits_within_blocks(launch), std::back_inserter(waits));
  return waits;
}

}  // namespace warpdog::states
