#include "daemon/watch/attachment.hpp"

#include <spdlog/spdlog.h>

#include "daemon/report/wording/phrases.hpp"

namespace warpdog {

bool Attachment::poll(Duration elapsed, bool job_is_stopped) {
  if (since_trap_ && !has_left_ && (*since_trap_ += elapsed) >= grace_) {
    spdlog::warn("process {} has not ended {} after the abort; killing it", connection_.process.id(),
                 duration_text(grace_));
    connection_.process.kill();
    since_trap_.reset();
  }
  if (!is_heeded() || (has_left_ && !source_->is_sampling())) return false;
  try {
    return source_->poll(elapsed, job_is_stopped);
  } catch (const std::exception& failure) {
    fail(failure);
    return true;
  }
}

void Attachment::abort(Duration grace) {
  is_aborted_ = true;
  if (!source_->can_trap()) return connection_.process.kill();
  source_->trap();
  grace_ = grace;
  since_trap_ = Duration::zero();
}

void Attachment::fail(const std::exception& failure) {
  if (!std::exchange(has_failed_, true))
    spdlog::warn("process {} is no longer watched: {}", connection_.process.id(), printable(failure.what()));
}

void Attachment::leave() {
  has_left_ = true;
  connection_.send = {};
  if (!has_failed_) source_->finish();
}

}  // namespace warpdog
