// The words for what is known besides findings, and for what is not known.
#include <fmt/core.h>

#include "daemon/report/wording/phrases.hpp"
#include "daemon/report/wording/wording.hpp"

namespace warpdog {
namespace {

std::string no_sample(const std::string& why) {
  return fmt::format("its kernels cannot be sampled: {}; --dump with --kernel-timeout sees inside one as it ends it",
                     why);
}

std::string fault_text(const Crash& crash) {
  switch (crash.fault) {
    case Crash::Fault::illegal_instruction: return "an illegal instruction";
    case Crash::Fault::illegal_address: return "an illegal address";
    case Crash::Fault::misaligned_address: return "a misaligned address";
    case Crash::Fault::stack_overflow: return "a stack overflow";
    case Crash::Fault::assertion: return "a failed assertion";
    case Crash::Fault::other: break;
  }
  return fmt::format("exception {}", crash.code);
}

std::string crash_text(const Launch& launch, const Crash& crash) {
  return fmt::format("this is a crash, not a hang: {} in warp {} of {} of {}, {} {}", fault_text(crash), crash.warp,
                     indices_text("block", only(crash.block), launch.grid), kernel_text(launch.name),
                     crash.is_site_exact ? "at" : "shortly before", site_text(crash.site));
}

void list_places(const Launch& launch, std::vector<std::string>& notes) {
  constexpr std::size_t most = 12;
  std::map<Site, std::pair<Ranges, Ranges>> places;
  for (const BlockSample& block : launch.sample->blocks) {
    for (const Lanes& group : block.groups) {
      auto& [blocks, warps] = places[launch.sample->locations[group.state.location].site];
      blocks += group.who.block;
      warps += group.who.warp;
    }
  }
  std::size_t listed = 0;
  for (const auto& [site, who] : places)
    if (listed++ < most)
      notes.push_back(fmt::format("at {}: {} of {}", site_text(site), indices_text("warp", who.second),
                                  indices_text("block", who.first, launch.grid)));
  if (listed > most) notes.push_back(fmt::format("and {} more places", listed - most));
}

}  // namespace

std::string gap_text(const Gap& gap) {
  using fmt::format;
  switch (gap.kind) {
    case Gap::Kind::waiters_unlisted: return format("some waiters are not listed: the board holds {}", gap.room);
    case Gap::Kind::primitives_unread:
      return format("some primitives were not read: the board holds {} of them, or {} words", gap.room, gap.other);
    case Gap::Kind::names_missing:
      return format("some files and waits are not named: the board holds {} names", gap.room);
    case Gap::Kind::lock_pairs_unchecked:
      return format("the order of only the first {} pairs of locks was checked", gap.room);
    case Gap::Kind::blocks_unrecorded:
      return format("the watch records {} of {} blocks; the state of the others is unknown", gap.room, gap.other);
    case Gap::Kind::watch_shared:
      return "the state of some blocks is unknown: kernels have used one watch at once, or blocks have returned before "
             "making their warpdog::block";
    case Gap::Kind::threads_unmarked:
      return "the state of some blocks is unknown: threads have returned before making their warpdog::block, which "
             "belongs first in a kernel";
    case Gap::Kind::threads_unlisted: return "the executor's log is full, so not every thread is listed";
    case Gap::Kind::no_debug_information: return "some lines are unknown: keep the program's debug information";
    case Gap::Kind::no_code:
      return "not diagnosed, because the dump does not hold the kernel's code: take it with the ELF images";
    case Gap::Kind::disassembler_missing:
      return format("not diagnosed, because {} cannot be run: install the CUDA Toolkit, or name it with --nvdisasm",
                    gap.quote);
    case Gap::Kind::disassembler_failed:
      return format("not diagnosed, because nvdisasm cannot read the code{}",
                    gap.quote.empty() ? "" : format(": \"{}\"", gap.quote));
    case Gap::Kind::listed_from_bytes:
      return format("its code is read from bare bytes, and so has no lines; of the whole image, nvdisasm says \"{}\"",
                    gap.quote);
    case Gap::Kind::no_line_information: return "the kernel has no line information: compile it with -lineinfo";
    case Gap::Kind::no_shared_memory:
      return "the dump has no shared memory, so the counts of its mbarriers are unknown";
    case Gap::Kind::grid_size_guessed:
      return "the size of a cooperative launch is not given, so it is taken to end with its last resident block";
    case Gap::Kind::absent_blocks_inferred:
      return "a sample holds only resident blocks; whether the others have exited or never started is inferred from "
             "the room left";
    case Gap::Kind::device_limits_unknown:
      return "the limits of this GPU are unknown, and so is whether the grid's last blocks have started";
    case Gap::Kind::dump_not_offered: return "there is no dump: the driver does not listen for the request";
    case Gap::Kind::dump_not_written: return "there is no dump: the driver has not written one";
    case Gap::Kind::sample_is_old:
      return format("the last sample that could be taken is {} old; its stream has not moved since",
                    duration_text(std::chrono::milliseconds(gap.other)));
    case Gap::Kind::no_debugger_interface: return no_sample("the driver has no debugger interface");
    case Gap::Kind::untried_driver:
      return no_sample(format("version {} of the driver's debugger interface has not been tried", gap.other));
    case Gap::Kind::attach_refused:
      return no_sample(
          format("the driver's debugger interface gives error {}, as it does beside a profiler or another "
                 "debugger, or without libcudadebugger.so.1",
                 gap.other));
    case Gap::Kind::attach_unanswered: return no_sample("the driver does not let the sampler in");
    case Gap::Kind::queue_full: return no_sample("its launch queue is full, or its context is ending");
    case Gap::Kind::memory_full: return no_sample("the GPU's memory is full");
    case Gap::Kind::may_be_fed:
      return "its kernels are not sampled unasked: that would hold back later work in its other streams, which they "
             "may be waiting for; `warpdog inspect` and the timeouts do sample them";
    case Gap::Kind::work_held_back:
      return "work that it has submitted since a sample cannot start until the kernels of that sample end; if they "
             "wait for it, the sample has caused this stall, and --no-sampling avoids that";
    case Gap::Kind::under_mps: return no_sample("under MPS, that would stop the server's other clients");
    case Gap::Kind::sampler_failed: return no_sample(format("the sampler has failed ({})", gap.quote));
    case Gap::Kind::dump_unreadable: break;
  }
  return format("the driver's dump is of no use: {}", gap.quote);
}

std::vector<std::string> word_notes(const WaitGraph& graph, std::size_t view) {
  std::vector<std::string> notes;
  std::ranges::transform(graph.views[view].gaps, std::back_inserter(notes), gap_text);
  if (const std::optional<Crash>& crash = graph.views[view].crash)
    notes.push_back(fmt::format("this is a crash, not a hang: {} in warps that have since exited{}", fault_text(*crash),
                                crash->site == Site{} ? "" : ", at " + site_text(crash->site)));
  for (std::size_t index = 0; index < graph.launches.size(); ++index) {
    const Launch& launch = graph.launches[index];
    if (graph.view_indices[index] != view) continue;
    if (launch.crash) notes.push_back(crash_text(launch, *launch.crash));
    if (launch.sample && !launch.sample->has_activities) list_places(launch, notes);
    if (launch.sample && launch.running.empty() && !launch.not_started.empty())
      notes.push_back(fmt::format("{} has been launched too, and has no room to start", launch.name));
  }
  return notes;
}

}  // namespace warpdog
