// A test that cannot run here says so, and counts as skipped only if none of its checks has failed.
#pragma once

#include <iostream>
#include <string>

namespace harness {

inline bool has_skipped = false;
constexpr int exit_skipped = 77;
constexpr const char* on_a_gpu = "tools/dev test, on a machine with a GPU and the CUDA Toolkit";

// tools/dev test gathers these lines.
inline void skip(const std::string& need, const std::string& how) {
  has_skipped = true;
  std::cout << "skipped for lack of " << need << "; it takes: " << how << std::endl;
}

}  // namespace harness
