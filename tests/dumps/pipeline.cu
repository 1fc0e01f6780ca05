// A CUTLASS pipeline of two stages whose consumer, in block 1, forgets to release them. For sm_90a.
#include <unistd.h>

#include <cutlass/pipeline/pipeline.hpp>

using Pipeline = cutlass::PipelineAsync<2>;

__global__ void pipeline(int tiles) {
  __shared__ alignas(16) char memory[sizeof(Pipeline::SharedStorage)];
  auto& storage = *reinterpret_cast<Pipeline::SharedStorage*>(memory);
  const bool produces = threadIdx.x < 32;
  Pipeline::Params parameters;
  parameters.role = produces ? Pipeline::ThreadCategory::Producer : Pipeline::ThreadCategory::Consumer;
  parameters.producer_arv_count = 32;
  parameters.consumer_arv_count = 64;
  Pipeline stages(storage, parameters);
  __syncthreads();
  auto state = produces ? cutlass::make_producer_start_state<Pipeline>() : Pipeline::PipelineState();
  for (int tile = 0; tile < tiles; ++tile, ++state) {
    if (produces) {
      stages.producer_acquire(state);  // root pipeline
      stages.producer_commit(state);
    } else {
      stages.consumer_wait(state);  // root pipeline
      if (blockIdx.x != 1) stages.consumer_release(state);
    }
  }
}

int main() {
  alarm(30);
  pipeline<<<3, 96>>>(8);
  cudaDeviceSynchronize();
  pause();
}
