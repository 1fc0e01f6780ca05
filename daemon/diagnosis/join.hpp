// Several views may show one launch: its board knows its waits, the launch log its time, and a sample its lines.
#pragma once

#include "daemon/diagnosis/wait_graph.hpp"

namespace warpdog {

// For launches of two views: false if anything that both know tells them apart.
bool may_be_same_launch(const WaitGraph& graph, std::size_t one, std::size_t other);

// A board does not know the name of a kernel that was launched with <<<>>>, but another view may.
const std::string& name_of_launch(const WaitGraph& graph, std::size_t launch);

// Whether a sampled launch uses a board that keeps showing progress. Then it is not stalled, wherever the sample has
// caught its threads.
bool is_progressing(const WaitGraph& graph, std::size_t launch);

}  // namespace warpdog
