#include "daemon/watch/status.hpp"

#include <nlohmann/json.hpp>

namespace warpdog {

void to_json(nlohmann::json& json, State state) { json = name_of(state); }
void from_json(const nlohmann::json& json, State& state) {
  state = value_in(state_names, json.get<std::string>()).value_or(State::idle);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Extent, x, y, z)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelStatus, name, grid, running_ms, working, waiting, exited, not_started)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Status, process, name, job, rank, state, kernels, beating, steps_per_second)

void join_kernels(std::vector<KernelStatus>& kernels) {
  std::vector<KernelStatus> joined;
  for (KernelStatus& kernel : kernels) {
    const auto same = std::ranges::find_if(joined, [&](const KernelStatus& other) {
      return other.waiting != 0 && kernel.waiting == 0 && other.grid == kernel.grid;
    });
    if (same == joined.end()) {
      joined.push_back(std::move(kernel));
      continue;
    }
    if (same->name.empty()) same->name = kernel.name;
    same->running_ms = std::max(same->running_ms, kernel.running_ms);
  }
  kernels = std::move(joined);
}

std::string to_json(const std::vector<Status>& processes) {
  return nlohmann::json(processes).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

std::vector<Status> statuses_from_json(std::string_view text) {
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception&) {
    throw std::runtime_error("a watchdog's answer is not understood; it may be of another version");
  }
}

}  // namespace warpdog
