#include "daemon/report/store.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/file.h>

#include <random>

#include <warpdog/detail/parse.hpp>

#include "daemon/report/json.hpp"
#include "instrumentation/system/environment.hpp"

namespace warpdog {

namespace fs = std::filesystem;

namespace {

unsigned limit_in(const char* variable, unsigned otherwise) {
  constexpr unsigned most = 100'000;
  const std::string text = environment(variable);
  if (text.empty()) return otherwise;
  if (const auto limit = detail::parse_number<unsigned>(text, 1, most)) return *limit;
  throw std::runtime_error(fmt::format("{} must be a whole number from 1 to {}", variable, most));
}

bool is_id(const std::string& name) {
  return name.size() == 8 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_abandoned(const fs::path& path) {
  const detail::descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return flock(file.get(), LOCK_SH | LOCK_NB) == 0;
}

}  // namespace

fs::path state_directory() {
  const fs::path state = environment("XDG_STATE_HOME");
  if (state.is_absolute()) return state / "warpdog";
  fs::path home = environment("HOME");
  if (const passwd* user = home.is_absolute() ? nullptr : getpwuid(geteuid())) home = user->pw_dir;
  // Where there is none, saving fails with a path that says so.
  return (home.is_absolute() ? home : "/dev/null/no-home") / ".local/state/warpdog";
}

Store::Store()
    : directory_(environment("WARPDOG_STORE")),
      longest_(limit_in("WARPDOG_KEEP_DAYS", 90)),
      largest_(std::uintmax_t{limit_in("WARPDOG_KEEP_MIB", 64)} << 20) {
  if (directory_.empty()) directory_ = state_directory() / "reports";
}

std::string Store::new_id() const {
  if (fs::create_directories(directory_)) fs::permissions(directory_, fs::perms::owner_all);
  // Processes that share a store may save at the same moment, so ids are too many to collide.
  for (;;)
    if (std::string id = fmt::format("{:08x}", std::random_device()()); !fs::exists(directory_ / (id + ".json")))
      return id;
}

void Store::save(Report& report) const {
  Report named = report;
  if (named.id.empty()) named.id = new_id();
  const std::string text = to_json(named);
  if (text.size() > largest_file) throw std::runtime_error("it is too large to be read again");
  write_private_file(directory_ / (named.id + ".json"), text);
  report.id = named.id;
}

std::unique_ptr<Draft> Store::draft(Report report) const {
  report.id = new_id();
  return std::make_unique<Draft>(directory_ / (report.id + ".draft"), to_json(report));
}

std::vector<Store::Entry> Store::list() const {
  std::vector<Entry> entries;
  std::error_code gone;
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(directory_, gone), {})) {
    if (!is_id(path.stem())) continue;
    fs::path saved = fs::path(path).replace_extension(".json");
    if (path.extension() == ".draft" && is_abandoned(path))
      fs::rename(path, saved, gone);
    else if (path != saved)
      continue;
    Entry entry{fs::last_write_time(saved, gone), saved, fs::file_size(saved, gone)};
    if (!gone) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater(), &Entry::written);
  return entries;
}

std::optional<fs::path> Store::find(const std::string& id) const {
  for (const Entry& entry : list())
    if (id == "last" || entry.path.stem() == id) return entry.path;
  return std::nullopt;
}

void Store::prune() const {
  const auto now = fs::file_time_type::clock::now();
  std::error_code gone;
  std::uintmax_t bytes = 0;
  for (const Entry& entry : list())
    if (const bool is_last = std::exchange(bytes, bytes + entry.bytes) == 0;
        !is_last && (bytes > largest_ || now - entry.written > longest_))
      fs::remove(entry.path, gone);
  for (const fs::directory_entry& file : fs::directory_iterator(directory_, gone))
    if (file.path().filename().string().starts_with(aside_prefix) &&
        file.last_write_time(gone) < now - std::chrono::hours(1))
      fs::remove(file.path(), gone);
}

}  // namespace warpdog
