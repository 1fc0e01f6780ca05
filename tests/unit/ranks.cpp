// Who is to blame among the ranks of a job.
#include "daemon/diagnosis/ranks.hpp"

#include <doctest/doctest.h>

#include <random>

#include "daemon/report/job_verdict.hpp"
#include "daemon/report/json.hpp"

using namespace warpdog;

namespace {

using Doing = RankState::Activity;
using RankVerdict = RankDiagnosis::Verdict;

// All are on the host, and have made this many all-reduces.
std::map<Index, RankState> idle_ranks(Index size, Index calls) {
  std::map<Index, RankState> ranks;
  for (Index rank = 0; rank < size; ++rank)
    ranks[rank] = {Doing::on_host, {}, {{"world", rank, size, {{"AllReduce", calls}, {"Broadcast", 0}}}}};
  return ranks;
}

void enter(RankState& rank, Collective collective) {
  for (Membership& membership : rank.memberships)
    if (membership.communicator == collective.communicator && collective.number != 0)
      membership.counts[collective.operation] = collective.number;
  rank.activity = Doing::in_collective;
  rank.waits = {std::move(collective)};
}

}  // namespace

TEST_CASE("ranks: in a grid of communicators, only the rank at the root is blamed") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Index width = 2 + random() % 4, height = 2 + random() % 4, culprit = random() % (width * height);
    std::map<Index, RankState> ranks;
    for (Index rank = 0; rank < width * height; ++rank) {
      const std::string row = "row" + std::to_string(rank / width), column = "column" + std::to_string(rank % width);
      RankState& state =
          ranks[rank] = {std::array{Doing::on_host, Doing::in_kernel, Doing::exited, Doing::working}[random() % 4],
                         {},
                         {{row, rank % width, width}, {column, rank / width, height}}};
      // Its row waits for it, and every column for that row.
      if (rank != culprit)
        enter(state,
              {.operation = "AllReduce", .communicator = rank / width == culprit / width ? row : column, .number = 7});
    }
    const RankDiagnosis found = diagnose_ranks(ranks);
    CHECK(found.verdict == RankVerdict::missing);
    CHECK(found.culprits == only(culprit));
    CHECK(found.candidates.empty());
  }
}

TEST_CASE("ranks: one that has finished a broadcast, and gone on, is not missing from it") {
  auto ranks = idle_ranks(4, 3);
  enter(ranks[0], {.operation = "AllReduce", .communicator = "world", .number = 4, .position = 5});
  ranks[0].memberships[0].counts["Broadcast"] = 1;
  for (const Index rank : {2, 3})
    enter(ranks[rank], {.operation = "Broadcast", .communicator = "world", .number = 1, .position = 4});
  const RankDiagnosis found = diagnose_ranks(ranks);
  CHECK(found.verdict == RankVerdict::missing);
  CHECK(found.culprits == only(1));
  CHECK(found.waits.at(0).collective.operation == "Broadcast");
  ranks[0] = {Doing::exited, {}, ranks[0].memberships};
  CHECK(diagnose_ranks(ranks).culprits == only(1));
}

TEST_CASE("ranks: an even split has only candidates, and so has a graph's collective in one of several communicators") {
  auto split = idle_ranks(2, 3);
  enter(split[0], {.operation = "AllReduce", .communicator = "world", .number = 4, .position = 4});
  enter(split[1], {.operation = "Broadcast", .communicator = "world", .number = 1, .position = 4});
  CHECK(diagnose_ranks(split).verdict == RankVerdict::mismatch);
  CHECK((diagnose_ranks(split).culprits.empty() && diagnose_ranks(split).candidates == span(0, 2)));

  auto ranks = idle_ranks(4, 3);
  for (auto& [rank, state] : ranks) state.memberships.push_back({rank < 2 ? "left" : "right", rank % 2, 2});
  enter(ranks[0], {.operation = "AllReduce", .form = Collective::Form::in_graph});
  CHECK((diagnose_ranks(ranks).culprits.empty() && diagnose_ranks(ranks).candidates == span(1, 3)));
  ranks[1].activity = Doing::in_kernel;
  CHECK((diagnose_ranks(ranks).culprits == only(1) && diagnose_ranks(ranks).candidates.empty()));
}

TEST_CASE("ranks: two that both receive wait for each other, and a sender answers a receiver") {
  auto ranks = idle_ranks(2, 0);
  for (const Index rank : {0, 1})
    enter(ranks[rank], {.operation = "Recv", .communicator = "world", .peers = only(1 - rank)});
  CHECK(diagnose_ranks(ranks).verdict == RankVerdict::mismatch);
  ranks[1].waits[0].operation = "Send";
  CHECK(diagnose_ranks(ranks).verdict == RankVerdict::none);
}

TEST_CASE("ranks: kernels that poll each other's memory are joined, and keep their own findings") {
  Report report;
  for (const int rank : {0, 1, 2}) {
    report.processes.push_back(
        {.process = 10 + rank,
         .rank = std::to_string(rank),
         .doing = {.activity = rank == 1 ? Doing::on_host : Doing::in_kernel, .shares_memory = true}});
    if (rank != 1)
      report.findings.push_back(
          {.kernel = "one_shot(int*)", .site = {"reduce.cu", 21}, .process = 10 + rank, .action = Action::killed});
  }
  Report unshared = report;
  judge_job(report);
  REQUIRE(report.findings.size() == 3);
  CHECK(report.findings[0].summary == "rank 1 never entered one_shot, which ranks 0, 2 wait in");
  CHECK(report.findings[0].ranks.at(1).site.line == 21);
  CHECK(from_json(to_json(report)) == report);
  for (Peer& peer : unshared.processes) peer.doing.shares_memory = false;
  judge_job(unshared);
  CHECK(unshared.findings.size() == 2);
}
