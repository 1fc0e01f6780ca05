#include "daemon/watch/sources/open.hpp"

#include "daemon/watch/sources/board_source.hpp"
#include "daemon/watch/sources/executor_source.hpp"
#include "daemon/watch/sources/launch_source.hpp"

namespace warpdog {

std::unique_ptr<EvidenceSource> open_source(layout::word magic, detail::descriptor file, pid_t process,
                                            SourceContext& context) {
  switch (magic) {
    case layout::board_magic: return std::make_unique<BoardSource>(std::move(file));
    case interposer::log_magic: return std::make_unique<LaunchSource>(std::move(file), process, context.policy);
    case layout::executor::log_magic:
      return std::make_unique<ExecutorSource>(std::move(file), context.policy, context.totals);
    default: throw std::runtime_error("it has sent no board");
  }
}

}  // namespace warpdog
