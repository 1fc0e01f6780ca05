// The words for findings in which nobody is seen to wait.
#include <fmt/format.h>

#include "daemon/report/wording/findings.hpp"
#include "daemon/report/wording/phrases.hpp"
#include "daemon/report/wording/waits.hpp"
#include "instrumentation/model/collective_kernel.hpp"

namespace warpdog::wording {
namespace {

using fmt::format;

std::string stream_text(Stream stream) {
  switch (stream.kind) {
    case Stream::Kind::legacy_default: return "the default stream";
    case Stream::Kind::per_thread_default: return "its thread's default stream";
    case Stream::Kind::created: break;
  }
  return format("stream {:#x}", stream.handle);
}

}  // namespace

void describe(const Subject& subject, const LongRun& run, ReportedFinding& words) {
  const Launch& launch = subject.graph.launches[subject.finding.launch];
  words.summary =
      format("it has run for {}{}", duration_text(run.time.total), host_text(subject.graph, run.blocked_host_threads));
  if (is_collective(launch.name) && !launch.backlog) {
    words.basis = "it is one of NCCL's kernels, which cannot end without the other ranks";
    return;
  }
  if (!launch.stream) {
    words.basis = "what its threads are doing is not known";
    words.advice = "check that its loops end, and that its waits are signalled";
    return;
  }
  const std::string stream = stream_text(*launch.stream);
  words.basis = format("nothing in {} holds it back, and the launch log cannot see inside it", stream);
  if (const std::optional<Launch::Backlog>& backlog = launch.backlog) {
    words.summary = format("it has not been seen to finish for {}{}", duration_text(run.time.total),
                           host_text(subject.graph, run.blocked_host_threads));
    words.basis = backlog->launches == 1
                      ? format("it is next in {}, and may be running or waiting for its turn", stream)
                      : format("{} launches are next in {}{}, and any of them may be running", backlog->launches,
                               stream, backlog->last.empty() ? "" : ", the last of " + kernel_text(backlog->last));
  }
  if (launch.occupancy) {
    const Index sms = subject.graph.view_of(subject.finding.launch).device.sms,
                per_sm = launch.occupancy->blocks_per_sm;
    const std::size_t room = std::size_t{sms} * per_sm;
    words.basis += format("; this GPU holds at most {} of its blocks at once ({} SMs x {}){}", room, sms, per_sm,
                          launch.grid.size() > room ? ", so a wait for all of them cannot end" : "");
  }
  std::vector<const char*> lacking;
  if (!subject.graph.view_of(subject.finding.launch).has_dumps_armed) lacking.push_back("--dump");
  if (!is_error(subject.decision.response)) lacking.push_back("--kernel-timeout");
  if (!lacking.empty())
    words.advice = format("to learn who never arrived, and on which line, add {}", fmt::join(lacking, " and "));
}

void describe(const Subject& /*subject*/, const LockRing& ring, ReportedFinding& words) {
  const Nesting& first = ring.nestings.front();
  const std::size_t length = ring.nestings.size();
  words.summary = length == 2
                      ? format(R"(mutexes "{}" and "{}" are taken in both orders)", first.outer.name, first.inner.name)
                      : format(R"(mutex "{}" and {} others are taken in a ring)", first.outer.name, length - 1);
  words.basis = "this run passed, but if these overlap, each holds what the next one wants";
  words.advice = "take the locks in one order everywhere";
  for (const Nesting& link : ring.nestings)
    words.chain.push_back(
        {format(R"(block {} took "{}" while it held "{}"{})", link.block, link.inner.name, link.outer.name,
                link.outer_site.file.empty() ? "" : ", from " + site_text(link.outer_site)),
         link.site});
}

void describe(const Subject& /*subject*/, const OversizedGrid& grid, ReportedFinding& words) {
  const Index per_sm = grid.occupancy.blocks_per_sm;
  const std::string gpu = grid.smallest.name.empty() ? "the smallest GPU to support" : "the " + grid.smallest.name;
  words.summary = per_sm == 0 ? format("no SM of {} has room for a block of this launch", gpu)
                              : format("this launch needs {} SMs, and {} has {}", (grid.members - 1) / per_sm + 1, gpu,
                                       grid.smallest.sms);
  words.basis = format("{} blocks meet at this barrier, and an SM holds {} of them, limited by {}", grid.members,
                       per_sm, limit_text(grid.occupancy));
  words.advice = "size the grid with warpdog::occupancy_of, or use for_each_block";
  if (grid.is_multiple_of_sms) words.advice += "; if it already follows the number of SMs, suppress this";
}

}  // namespace warpdog::wording
