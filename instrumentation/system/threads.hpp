#pragma once

#include <string_view>

#include <warpdog/detail/quiet_thread.hpp>

namespace warpdog {

// Whether a thread of this name is the CUDA driver's or warpdog's, and not the program's.
inline bool is_helper_thread(std::string_view name) {
  constexpr std::size_t longest_name = 15;
  return name == detail::thread_name || name == "cuda-EvtHandlr" ||
         (name.size() == longest_name && name.starts_with("cuda0") &&
          name.find_first_not_of("0123456789abcdef", std::size("cuda")) == std::string_view::npos);
}

}  // namespace warpdog
