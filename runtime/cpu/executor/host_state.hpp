// What the runtime API keeps for each host thread.
#pragma once

#include "streams.hpp"

namespace warpdog::cpu {

inline thread_local unsigned current_device = 0;
inline thread_local cudaError_t last_error = cudaSuccess;

inline cudaError_t returning(cudaError_t status) {
  if (status != cudaSuccess && status != cudaErrorNotReady) last_error = status;
  return status;
}

inline cudaStream_t resolve(cudaStream_t stream) {
  return stream != nullptr ? stream : Streams::instance().default_stream(current_device);
}

inline cudaError_t wait_for(const char* call, cudaStream_t stream) {
  return returning(Streams::instance().wait(call, Streams::instance().end_of(resolve(stream))));
}

inline cudaError_t submit(cudaStream_t stream, Work work) {
  return returning(Streams::instance().submit(resolve(stream), std::move(work)));
}

// Nothing if the copy is not valid.
std::optional<Step> step_of(const cudaMemcpy3DParms& copy);

// A launch of the kernel, with the values that `arguments` point at now.
cudaError_t make_grid(const cudaLaunchConfig_t& config, const void* kernel, void** arguments, Grid& grid);

}  // namespace warpdog::cpu
