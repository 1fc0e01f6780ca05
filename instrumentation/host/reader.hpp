// The host's side of a process, from its interposer.
#pragma once

#include <map>

#include "instrumentation/model/host.hpp"

namespace warpdog::host {

// Nothing if the process does not answer soon. It may take a second, for a program with much debug information.
std::optional<HostState> read_host_state(const std::string& socket);

// faulthandler's text, by the threads' pthread ids. A stack that names no thread is under zero.
std::map<std::uint64_t, std::vector<Frame>> python_stacks_in(const std::string& text);

// "tests/test_a.py::test_b" from "tests/test_a.py::test_b (call)".
std::string test_id_in(const std::string& variable);

}  // namespace warpdog::host
