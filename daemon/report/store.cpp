#include "daemon/report/store.hpp"

#include <fmt/core.h>

#include <random>

#include "daemon/report/files.hpp"
#include "daemon/report/json.hpp"
#include "instrumentation/environment.hpp"

namespace warpdog {

namespace fs = std::filesystem;

fs::path store_directory() {
  if (fs::path store = environment("WARPDOG_STORE"); !store.empty()) return store;
  const fs::path state = environment("XDG_STATE_HOME");
  return (state.is_absolute() ? state : fs::path(environment("HOME")) / ".local/state") / "warpdog/reports";
}

void save(const fs::path& store, Report& report) {
  if (fs::create_directories(store)) fs::permissions(store, fs::perms::owner_all);
  Report named = report;
  // Processes that share a store may save at the same moment, so ids are too many to collide.
  do named.id = fmt::format("{:08x}", std::random_device()());
  while (fs::exists(store / (named.id + ".json")));
  write_private_file(store / (named.id + ".json"), to_json(named));
  report.id = named.id;
}

std::optional<fs::path> find_report(const fs::path& store, const std::string& id) {
  std::optional<fs::directory_entry> found;
  std::error_code no_store;
  for (const fs::directory_entry& entry : fs::directory_iterator(store, no_store)) {
    if (entry.path().extension() != ".json") continue;
    if (id == "last" ? !found || entry.last_write_time() > found->last_write_time() : entry.path().stem() == id)
      found = entry;
  }
  return found ? std::optional(found->path()) : std::nullopt;
}

}  // namespace warpdog
