#pragma once

#include <warpdog/detail/device_board.hpp>

namespace warpdog {

// Waits for the stream. Throws stall_error if the watchdog has cancelled a kernel on the current device, which CUDA
// reports as a success, and error if CUDA reports a failure.
inline void synchronize(cudaStream_t stream = nullptr) {
  detail::must(cudaStreamSynchronize(stream), "finish the kernel");
  const auto board = detail::device_board::of_current_device(false);
  if (board && board->contents().verdict[0] != '\0') throw stall_error(layout::read_text(board->contents().verdict));
}

// After a stall_error: waits for the current device, and restores all its watches and primitives to their first state.
inline void reset() {
  if (const auto board = detail::device_board::of_current_device(false)) board->reset_all();
}

}  // namespace warpdog
