#include "daemon/policy.hpp"

#include <fnmatch.h>

namespace warpdog {

bool Policy::suppresses(const Finding& finding) const {
  return std::ranges::any_of(suppressions, [&](const Suppression& rule) { return rule.matches(finding); });
}

const KernelTimeout* Policy::timeout_for(const std::string& kernel) const {
  const KernelTimeout *named = nullptr, *general = nullptr;
  for (const KernelTimeout& rule : kernel_timeouts) {
    if (rule.pattern.empty())
      general = &rule;
    else if (fnmatch(("*" + rule.pattern + "*").c_str(), short_name(kernel).c_str(), 0) == 0)
      named = &rule;
  }
  return named != nullptr ? named : general;
}

}  // namespace warpdog
