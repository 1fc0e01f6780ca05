// What each hooked call means to the launch log.
#pragma once

#include <array>
#include <string_view>

namespace warpdog::interposer {

enum class Role {
  launch,
  launch_ex,
  launch_graph,
  transfer,       // work in a stream that is no kernel: a copy, a fill, a host function or a wait
  wait_event,     // the same, and it may draw its stream into a capture
  unplaced_work,  // whose stream is not told by one argument
  begin_capture,
  create_stream,
  destroy_stream,
  sync_stream,
  sync_context,
  may_block,
  switch_context,
  share_memory,  // with another process or device, which may then write to it
  name_function,
  function_of_kernel,
  unload,
  end_context,
  end_green_context,
  reset_primary,
  release_primary,
  look_up,
};

struct Hook {
  static constexpr int default_stream = -1;
  enum class Waits { not_only, for_the_device };

  std::string_view name;  // as cuGetProcAddress knows it
  Role role;
  int stream = default_stream;  // which of the arguments
  Waits waits = Waits::not_only;
};

// clang-format off
constexpr auto hooks = [] {
  using enum Role;
  constexpr int none = Hook::default_stream;
  constexpr Hook::Waits waits = Hook::Waits::for_the_device;
  return std::to_array<Hook>({
    {"cuLaunchKernel", launch, 8}, {"cuLaunchCooperativeKernel", launch, 8}, {"cuLaunchKernelEx", launch_ex},
    {"cuGraphLaunch", launch_graph, 1},

    {"cuMemcpy", transfer, none, waits}, {"cuMemcpyDtoH", transfer, none, waits}, {"cuMemcpyHtoD", transfer, none, waits},
    {"cuMemcpy2D", transfer, none, waits}, {"cuMemcpy2DUnaligned", transfer, none, waits},
    {"cuMemcpy3D", transfer, none, waits}, {"cuMemcpyDtoD", transfer}, {"cuMemcpyAtoD", transfer},
    {"cuMemcpyPeer", transfer}, {"cuMemcpy3DPeer", transfer},
    {"cuMemcpyAsync", transfer, 3, waits}, {"cuMemcpyDtoHAsync", transfer, 3, waits}, {"cuMemcpyHtoDAsync", transfer, 3},
    {"cuMemcpyDtoDAsync", transfer, 3}, {"cuMemcpy2DAsync", transfer, 1}, {"cuMemcpy3DAsync", transfer, 1},
    {"cuMemcpyPeerAsync", transfer, 5}, {"cuMemcpy3DPeerAsync", transfer, 1},
    {"cuMemsetD8", transfer}, {"cuMemsetD16", transfer}, {"cuMemsetD32", transfer},
    {"cuMemsetD2D8", transfer}, {"cuMemsetD2D16", transfer}, {"cuMemsetD2D32", transfer},
    {"cuMemsetD8Async", transfer, 3}, {"cuMemsetD16Async", transfer, 3}, {"cuMemsetD32Async", transfer, 3},
    {"cuMemsetD2D8Async", transfer, 5}, {"cuMemsetD2D16Async", transfer, 5}, {"cuMemsetD2D32Async", transfer, 5},
    {"cuStreamWaitValue32", transfer, 0}, {"cuStreamWaitValue64", transfer, 0}, {"cuStreamBatchMemOp", transfer, 0},
    {"cuStreamWriteValue32", transfer, 0}, {"cuStreamWriteValue64", transfer, 0},
    {"cuLaunchHostFunc", transfer, 0}, {"cuStreamAddCallback", transfer, 0},
    {"cuWaitExternalSemaphoresAsync", transfer, 3}, {"cuStreamWaitEvent", wait_event, 0},

    {"cuCtxWaitEvent", unplaced_work}, {"cuGreenCtxWaitEvent", unplaced_work}, {"cuMemcpyBatchAsync", unplaced_work},
    {"cuMemcpy3DBatchAsync", unplaced_work}, {"cuMemBatchDecompressAsync", unplaced_work}, {"cuLaunch", unplaced_work},
    {"cuLaunchGrid", unplaced_work}, {"cuLaunchGridAsync", unplaced_work},
    {"cuLaunchCooperativeKernelMultiDevice", unplaced_work},

    {"cuStreamBeginCapture", begin_capture, 0}, {"cuStreamBeginCaptureToGraph", begin_capture, 0},
    {"cuStreamCreate", create_stream}, {"cuStreamCreateWithPriority", create_stream},
    {"cuGreenCtxStreamCreate", create_stream}, {"cuStreamDestroy", destroy_stream, 0},
    {"cuStreamSynchronize", sync_stream, 0, waits}, {"cuCtxSynchronize", sync_context, none, waits},
    {"cuEventSynchronize", may_block, none, waits}, {"cuMemFree", may_block, none, waits},
    {"cuMemFreeHost", may_block, none, waits}, {"cuMemHostAlloc", may_block}, {"cuMemAlloc", may_block},
    {"cuModuleLoadData", may_block}, {"cuLibraryLoadData", may_block},

    {"cuIpcGetMemHandle", share_memory}, {"cuCtxEnablePeerAccess", share_memory},
    {"cuMemExportToShareableHandle", share_memory}, {"cuMemImportFromShareableHandle", share_memory},
    {"cuMemPoolExportToShareableHandle", share_memory}, {"cuMemPoolImportFromShareableHandle", share_memory},
    {"cuMemGetHandleForAddressRange", share_memory}, {"cuImportExternalMemory", share_memory},
    {"cuMulticastAddDevice", share_memory}, {"cuPointerSetAttribute", share_memory},
    {"cuGraphicsMapResources", share_memory}, {"cuIpcOpenMemHandle", share_memory},

    {"cuModuleGetFunction", name_function}, {"cuLibraryGetKernel", name_function},
    {"cuKernelGetFunction", function_of_kernel}, {"cuModuleUnload", unload}, {"cuLibraryUnload", unload},
    {"cuCtxDestroy", end_context}, {"cuCtxDetach", end_context}, {"cuGreenCtxDestroy", end_green_context},
    {"cuDevicePrimaryCtxReset", reset_primary}, {"cuDevicePrimaryCtxRelease", release_primary},
    {"cuCtxSetCurrent", switch_context}, {"cuCtxPushCurrent", switch_context}, {"cuCtxPopCurrent", switch_context},
    {"cuCtxCreate", switch_context}, {"cuGetProcAddress", look_up}});
}();
// clang-format on

}  // namespace warpdog::interposer
