// A directory that the nodes of a job share. A node is one `warpdog run`, and they speak only through its files:
//
//   NODE.watching  the node's ranks, for as long as it runs
//   NODE.json      its evidence, as a report whose `created` is when the node started
//   request        changes when a node asks all for their evidence
#pragma once

#include <filesystem>

#include "daemon/report/report.hpp"

namespace warpdog {

constexpr std::string_view watching_extension = ".watching", evidence_extension = ".json", request_file = "request";

// As a report's `created`, but by the clock of the file system, which all nodes share.
std::string time_of_change(const std::filesystem::path& file);

// One verdict from the evidence of all nodes. Its notes name the nodes that have left none, and the files that are
// skipped. Throws std::runtime_error if no file there is a node's.
Report merge_evidence(const std::filesystem::path& directory);

}  // namespace warpdog
