// The stacks of a Python interpreter in this process, as faulthandler prints them. None of this needs the GIL.
#pragma once

#include <string>

namespace warpdog::interposer {

struct PythonThreads {
  std::string stacks;
  std::string test;  // PYTEST_CURRENT_TEST
};

// Empty if there is no interpreter, or one of a version that is not known.
PythonThreads python_threads();
std::string own_python_stack();

}  // namespace warpdog::interposer
