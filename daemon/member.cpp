#include "daemon/member.hpp"

#include "daemon/report/source.hpp"

namespace warpdog {

Report Member::signed_off(Report report) const {
  for (Finding& finding : report.findings) finding.process = process_.id();
  quote_source(process_.directory(), report);
  return report;
}

Report Member::suspicion() const { return signed_off(suspicion_); }

void Member::tell(Report report) {
  suspect();
  verdict_ = signed_off(std::move(report));
}

void Member::suspect(Report report) {
  std::erase_if(report.findings, [&](const Finding& finding) { return policy_.suppresses(finding); });
  if (report.findings.empty()) {
    has_new_suspicion_ |= !std::exchange(suspicion_, {}).findings.empty();
    return;
  }
  // It has not reached its timeout, so it may only be slow.
  for (Finding& finding : report.findings) std::tie(finding.warning, finding.action) = std::pair(true, interrupted);
  const Index lasted_ms = report.findings.front().diagnosed_ms;
  if (lasted_ms / 2 >= announced_ms_ || fingerprint(report.findings) != fingerprint(suspicion_.findings)) {
    announced_ms_ = lasted_ms;
    has_new_suspicion_ = true;
  }
  suspicion_ = std::move(report);
}

bool Member::tell_of_interruption() {
  if (!is_suspicious()) return false;
  tell(suspicion_);
  return true;
}

}  // namespace warpdog
