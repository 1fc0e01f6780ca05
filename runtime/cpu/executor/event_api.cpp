// The runtime API: events, whose times are logical. In a capture, they only bring other streams into it.
#include "host_state.hpp"

using namespace warpdog::cpu;

struct CUevent_st {
  // The logical time at which the stream reached the last cudaEventRecord; zero until then. Each record gets a new
  // word, so that a wait for an earlier record is not affected by a later one.
  std::shared_ptr<word> reached;
  std::weak_ptr<CUgraph_st> capture;  // in which it was last recorded, while that goes on

  [[nodiscard]] Streams::Condition is_reached() const {
    return [when = reached] { return !when || *when != 0; };
  }
};

cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->capture = resolve(stream)->capture;
  if (resolve(stream)->capture) return cudaSuccess;
  event->reached = std::make_shared<word>();
  return submit(stream, [when = event->reached] {
    *when = Scheduler::instance().clock();
    return true;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const std::shared_ptr<CUgraph_st> joined = event->capture.lock();
  std::shared_ptr<CUgraph_st>& own = resolve(stream)->capture;
  if (!joined && !own) return submit(stream, event->is_reached());
  if (!joined || (own && own != joined) || resolve(stream)->is_default) return returning(cudaErrorNotSupported);
  own = joined;
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return returning(Streams::instance().query(event->is_reached())); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return returning(Streams::instance().wait("cudaEventSynchronize", event->is_reached()));
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  if (!start->reached || !end->reached) return returning(cudaErrorInvalidValue);
  const cudaError_t status = Streams::instance().query([&] { return *start->reached != 0 && *end->reached != 0; });
  if (status == cudaSuccess) *ms = static_cast<float>(static_cast<long long>(*end->reached - *start->reached)) / 1e6F;
  return returning(status);
}
