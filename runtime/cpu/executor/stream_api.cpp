// The runtime API: streams.
#include "host_state.hpp"

using namespace warpdog::cpu;

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  *stream = Streams::instance().create(current_device, (flags & cudaStreamNonBlocking) == 0);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (stream == nullptr) return returning(cudaErrorInvalidValue);
  Streams::instance().destroy(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return wait_for("cudaStreamSynchronize", stream); }

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return returning(Streams::instance().query(Streams::instance().end_of(resolve(stream))));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return submit(stream, [=] {
    function(data);
    return true;
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  for (int* priority : {least, greatest})
    if (priority != nullptr) *priority = 0;
  return cudaSuccess;
}
