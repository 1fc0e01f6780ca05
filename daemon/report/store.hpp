// Saved reports: one JSON file for each, named by its id. Any number of processes may share a store.
#pragma once

#include "daemon/report/report.hpp"
#include "instrumentation/system/files.hpp"

namespace warpdog {

// warpdog's folder in the user's XDG state directory.
std::filesystem::path state_directory();

// A report that is withdrawn at the end of its scope. If its process is killed first, it counts as saved.
class Draft {
 public:
  Draft(std::filesystem::path path, std::string_view text)
      : path_(std::move(path)), lock_(write_private_file(path_, text)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

 private:
  std::filesystem::path path_;
  detail::descriptor lock_;
};

class Store {
 public:
  struct Entry {
    std::filesystem::file_time_type written;
    std::filesystem::path path;
    std::uintmax_t bytes = 0;
  };

  // As the environment says. Throws std::runtime_error if that is not understood.
  Store();

  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }

  // Both throw std::runtime_error if they cannot write. A report gets an id once it is saved, or replaces the one that
  // has its id.
  void save(Report& report) const;
  [[nodiscard]] std::unique_ptr<Draft> draft(Report report) const;

  // The newest first.
  [[nodiscard]] std::vector<Entry> list() const;
  // The file of the report with this id, or of the newest if it is "last".
  [[nodiscard]] std::optional<std::filesystem::path> find(const std::string& id) const;
  // Removes the oldest reports, though never the last one, and nothing that it did not write.
  void prune() const;

 private:
  [[nodiscard]] std::string new_id() const;

  std::filesystem::path directory_;
  std::chrono::days longest_;
  std::uintmax_t largest_;
};

}  // namespace warpdog
