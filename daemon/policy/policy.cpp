#include "daemon/policy/policy.hpp"

#include <fnmatch.h>

namespace warpdog {

const KernelTimeout* Policy::timeout_for(const std::string& kernel) const {
  const KernelTimeout *named = nullptr, *general = nullptr;
  for (const KernelTimeout& rule : kernel_timeouts) {
    if (rule.pattern.empty())
      general = &rule;
    else if (fnmatch(("*" + rule.pattern + "*").c_str(), short_name(kernel).c_str(), 0) == 0)
      named = &rule;
  }
  if (!kernel.empty()) return named != nullptr ? named : general;
  for (const KernelTimeout& rule : kernel_timeouts)
    if (general != nullptr && general->time && !rule.pattern.empty() && (!rule.time || rule.time > general->time))
      general = &rule;
  return general != nullptr ? general : named;
}

bool Policy::times_kernels() const {
  return std::ranges::any_of(kernel_timeouts, [](const KernelTimeout& rule) { return rule.time.has_value(); });
}

Duration Policy::first_stall_limit() const {
  if (stall_warning && stall_timeout) return std::min(*stall_warning, *stall_timeout);
  return stall_warning.value_or(stall_timeout.value_or(usual_stall_time));
}

DiagnosisOptions Policy::diagnosis_options() const {
  const Duration first = first_stall_limit();
  return {{std::min(suspicious_silence, first), first, stall_timeout.value_or(first)}, smallest_gpu};
}

std::set<Duration> Policy::run_limits() const {
  std::set<Duration> limits = {suspicious_run, kernel_warning};
  for (const Duration silence : diagnosis_options().silences) limits.insert(silence);
  for (const KernelTimeout& rule : kernel_timeouts)
    if (rule.time) limits.insert(*rule.time);
  return limits;
}

}  // namespace warpdog
