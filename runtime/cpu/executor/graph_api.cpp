// The runtime API: graphs.
#include <cstring>

#include "host_state.hpp"

using namespace warpdog::cpu;

namespace {

// The nodes that it depends on exist already, so it is enough to put it last.
cudaError_t append(cudaGraphNode_t* node, cudaGraph_t graph, std::optional<Work> work) {
  if (graph == nullptr || !work) return returning(cudaErrorInvalidValue);
  graph->nodes.push_back({std::move(*work)});
  *node = &graph->nodes.back();
  return cudaSuccess;
}

}  // namespace

// No call is forbidden during a capture here, so the mode is only kept.
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  std::swap(current, *mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (stream == nullptr || stream->capture) return returning(cudaErrorIllegalState);
  stream->capture = std::make_shared<CUgraph_st>();
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = resolve(stream)->capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (stream == nullptr || !stream->capture) return returning(cudaErrorIllegalState);
  const std::shared_ptr<CUgraph_st> captured = stream->capture;
  Streams::instance().end_capture(captured);
  return cudaGraphClone(graph, captured.get());
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned /*flags*/) {
  *graph = new CUgraph_st;
  return cudaSuccess;
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  if (graph == nullptr) return returning(cudaErrorInvalidValue);
  *clone = new CUgraph_st(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  if (graph == nullptr) return returning(cudaErrorInvalidValue);
  for (size_t i = 0; nodes != nullptr && i < *count; ++i)
    nodes[i] = i < graph->nodes.size() ? &graph->nodes[i] : nullptr;
  *count = nodes != nullptr ? std::min(*count, graph->nodes.size()) : graph->nodes.size();
  return cudaSuccess;
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* /*after*/,
                                  size_t /*count*/) {
  return append(node, graph, Step([] { return true; }));
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* /*after*/,
                                   size_t /*count*/, const cudaKernelNodeParams* kernel) {
  if (kernel->extra != nullptr) return returning(cudaErrorNotSupported);
  Grid grid;
  const cudaError_t status =
      make_grid({kernel->gridDim, kernel->blockDim, kernel->sharedMemBytes}, kernel->func, kernel->kernelParams, grid);
  return status != cudaSuccess ? status : append(node, graph, std::move(grid));
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* /*after*/,
                                   size_t /*count*/, const cudaMemcpy3DParms* copy) {
  return append(node, graph, step_of(*copy));
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* /*after*/,
                                     size_t /*count*/, void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return append(node, graph,
                step_of({.srcPtr = {const_cast<void*>(from)}, .dstPtr = {to}, .extent = {bytes, 1, 1}, .kind = kind}));
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* /*after*/,
                                   size_t /*count*/, const cudaMemsetParams* fill) {
  if (fill->elementSize != 1 && fill->elementSize != 2 && fill->elementSize != 4)
    return returning(cudaErrorInvalidValue);
  return append(node, graph, Step([what = *fill] {
                  for (size_t y = 0; y < what.height; ++y) {
                    char* row = static_cast<char*>(what.dst) + y * what.pitch;
                    for (size_t x = 0; x < what.width; ++x)
                      std::memcpy(row + x * what.elementSize, &what.value, what.elementSize);
                    Scheduler::instance().note_copy(row, what.width * what.elementSize, false);
                  }
                  return true;
                }));
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* /*after*/,
                                 size_t /*count*/, const cudaHostNodeParams* call) {
  return append(node, graph, Step([what = *call] {
                  what.fn(what.userData);
                  return true;
                }));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long /*flags*/) {
  return cudaGraphClone(executable, graph);
}

// Each replay of a kernel has the grid id of its node.
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const CUgraphNode_st& node : executable->nodes)
    if (const cudaError_t status = submit(stream, node.work)) return status;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return cudaGraphDestroy(executable); }
