// A daemon of a test's own, with its own socket and store.
#pragma once

#include <csignal>
#include <optional>

#include "daemon/report/json.hpp"
#include "tests/system/harness.hpp"

namespace harness {

class TestDaemon {
 public:
  explicit TestDaemon(Words options = {}) : options_(std::move(options)) { start(); }

  void start() {
    Words command = {warpdog_binary(), "daemon"};
    command.insert(command.end(), options_.begin(), options_.end());
    log = running.emplace(with(command)).await("watching at");
  }

  Outcome stop(int signal = SIGTERM) {
    kill(running->id(), signal);
    return running->finish();
  }

  // A command that finds this daemon.
  [[nodiscard]] Words with(Words command) const {
    command.insert(command.begin(), {"WARPDOG_SOCKET=" + socket, "WARPDOG_STORE=" + store});
    return command;
  }

  [[nodiscard]] Outcome ask(Words words) const {
    words.insert(words.begin(), warpdog_binary());
    return run(with(words));
  }

  // Waits until `top` shows this.
  std::string shows(const std::string& text) const {  // NOLINT(modernize-use-nodiscard): waiting is the point
    std::string table;
    REQUIRE_MESSAGE(eventually([&] { return has(table = ask({"top"}).out, text); }), table);
    return table;
  }

  [[nodiscard]] std::vector<warpdog::Report> reports() const {
    std::vector<warpdog::Report> all;
    std::error_code none;
    for (const std::filesystem::path& path : std::filesystem::directory_iterator(store, none))
      if (path.extension() == ".json") all.push_back(report_in(contents_of(path)));
    return all;
  }

  Scratch files;
  std::string store = files / "store";
  std::string socket = "@test-" + std::filesystem::path(store).parent_path().filename().string();
  std::optional<Running> running;
  std::string log;  // up to its start

 private:
  Words options_;
};

}  // namespace harness
