#include "daemon/watch/lost_watch.hpp"

#include <set>
#include <thread>

#include <warpdog/detail/parse.hpp>

#include "daemon/watch/process.hpp"
#include "instrumentation/system/files.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;

// Without those under another warpdog, which watches them itself.
std::vector<pid_t> family_of(pid_t ancestor) {
  std::multimap<pid_t, pid_t> children;
  for (const std::filesystem::path& entry : entries_of("/proc"))
    if (const auto id = detail::parse_number<pid_t>(entry.filename().string(), 1, INT_MAX))
      children.emplace(stat_of(*id).parent, *id);
  std::vector<pid_t> family;
  for (std::vector<pid_t> open = {ancestor}; !open.empty();) {
    const pid_t process = open.back();
    open.pop_back();
    if (stat_of(process).name.starts_with("warpdog")) continue;
    family.push_back(process);
    while (auto child = children.extract(process)) open.push_back(child.mapped());
  }
  return family;
}

}  // namespace

LostWatchFinder::LostWatchFinder(pid_t command, std::function<void(pid_t, const std::string&)> tell) {
  std::thread([command, tell = std::move(tell), lives = std::weak_ptr(lives_)] {
    std::set<pid_t> settled;
    std::set<std::string> told;
    for (auto pause = 50ms; std::this_thread::sleep_for(pause), !lives.expired();
         pause = std::min(pause + pause / 8, 3000ms)) {
      for (const pid_t process : family_of(command)) {
        if (settled.contains(process)) continue;
        const LoadedDriver loaded = driver_of(process);
        if (loaded.file.empty()) continue;
        settled.insert(process);
        if (!loaded.has_interposer && !lives.expired() && told.insert(loaded.file).second) tell(process, loaded.file);
      }
    }
  }).detach();
}

}  // namespace warpdog
