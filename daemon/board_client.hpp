// One watched board: what is found on it, and what is done about that.
#pragma once

#include <warpdog/detail/board_file.hpp>
#include "daemon/diagnosis/diagnose.hpp"

#include "daemon/member.hpp"
#include "instrumentation/board/inquiry.hpp"
#include "instrumentation/board/pace.hpp"

namespace warpdog {

class BoardClient : public Member {
 public:
  // What the other members of its process can do for it.
  struct Siblings {
    std::function<bool(Report&)> end_with_lines;
    std::function<bool()> have_dumps_armed;
  };

  // Throws std::runtime_error unless the file is a board of this version that cannot shrink.
  BoardClient(detail::descriptor board, Process process, const Policy& policy, Siblings siblings);

  void poll(Duration elapsed, bool job_is_stopped) override;
  [[nodiscard]] bool has_waiters() const override { return inquiry_.has_waiters() && !inquiry_.is_resting(); }
  [[nodiscard]] bool is_timed() const override { return inquiry_.has_waiters(); }
  bool take_progress() override { return inquiry_.take_progress(); }
  void note_progress(bool /*in_this_process*/) override { inquiry_.note_job_progress(); }
  void describe(Status& status) override;
  void act() override;
  // If it never stalled, the program is now warned of what could.
  void finish() override;

 private:
  using Signature = std::tuple<Kind, bool, std::string, Site>;  // a warning does not stand for a later error

  void consider(const Snapshot& snapshot);
  void keep_suspicion(const Snapshot& snapshot, Duration longest_wait);
  std::vector<Diagnosis> news_in(const Snapshot& snapshot);
  [[nodiscard]] bool is_settled(const std::vector<Diagnosis>& news, Duration time);
  void judge(const Snapshot& snapshot, const std::vector<Diagnosis>& news);
  bool dismiss(const Snapshot& snapshot, const Diagnosis& diagnosis);

  Siblings siblings_;
  detail::board_file file_;
  board::Inquiry inquiry_;
  board::PaceMeter meter_;

  Duration now_{}, seen_at_{}, suspected_at_{};
  std::vector<KernelStatus> kernels_;  // that have waiters
  std::vector<Diagnosis> pending_;
  Duration pending_since_{};
  std::set<Signature> known_;  // reported or suppressed, and left to go on

  bool must_abort_ = false;
  std::set<layout::word> to_cancel_;
  std::string reason_to_cancel_;
  std::optional<Duration> kill_at_;
  bool is_being_located_ = false, has_stalled_ = false, is_left_stalled_ = false;
};

}  // namespace warpdog
