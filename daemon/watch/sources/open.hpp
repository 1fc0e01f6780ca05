#pragma once

#include <warpdog/detail/descriptor.hpp>
#include <warpdog/layout/executor_log.hpp>

#include "daemon/policy/policy.hpp"
#include "daemon/watch/sources/source.hpp"

namespace warpdog {

// What all sources of one watchdog share.
struct SourceContext {
  const Policy& policy;
  layout::executor::totals totals{};  // over the CPU executors that have ended
};

// The source for a file with this magic number. Throws std::runtime_error if the file is not what that says.
std::unique_ptr<EvidenceSource> open_source(layout::word magic, detail::descriptor file, pid_t process,
                                            SourceContext& context);

}  // namespace warpdog
