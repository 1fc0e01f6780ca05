// One board: the waits at warpdog's primitives on one device.
#pragma once

#include <warpdog/detail/board_file.hpp>

#include "daemon/watch/sources/source.hpp"
#include "instrumentation/board/pace.hpp"
#include "instrumentation/board/reader.hpp"

namespace warpdog {

class BoardSource : public EvidenceSource {
 public:
  // Throws std::runtime_error unless the file is a board of this version that cannot shrink.
  explicit BoardSource(detail::descriptor board);

  bool poll(Duration elapsed, bool job_is_stopped) override;
  [[nodiscard]] Snapshot snapshot() const override { return {views_}; }
  void describe(Status& status) override;

  [[nodiscard]] bool has_waiters() const override { return reader_.has_waiters() && !reader_.is_resting(); }
  [[nodiscard]] bool is_timed() const override { return reader_.has_waiters(); }
  bool take_progress() override { return reader_.take_progress(); }
  void note_progress(bool /*in_this_process*/) override { reader_.note_job_progress(); }

  [[nodiscard]] bool can_trap() const override { return true; }
  void trap() override { reader_.trap(); }
  void cancel(const std::set<Index>& watches, const std::string& reason) override;
  void let_through(const Divergence& divergence) override { reader_.dismiss(divergence.key); }
  void finish() override;

 private:
  detail::board_file file_;
  board::Reader reader_;
  board::PaceMeter meter_;
  std::vector<DeviceView> views_;  // the last, if anybody waited in it; and in the end, that of the sync usage
  Duration since_view_{};
};

}  // namespace warpdog
