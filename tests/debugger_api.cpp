// Holds the sampler's declarations against NVIDIA's header. It only has to compile.
#include "instrumentation/sampler/debugger_api.hpp"

#ifdef WARPDOG_HAS_THE_HEADER
#include <cudadebugger.h>

#include <type_traits>

namespace {

namespace api = warpdog::sampler::api;

// Enums are numbers here, and a pointer to a structure is checked by that structure's own lines.
template <class Ours, class Theirs>
constexpr bool passes_alike = sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
                              (std::is_same_v<Ours, Theirs> || std::is_enum_v<Theirs> ||
                               !std::is_arithmetic_v<std::remove_pointer_t<Theirs>>);

template <std::size_t Slot, class... Ours, class... Theirs>
constexpr bool fits(api::Call<Slot, Ours...> /*call*/, std::size_t offset,
                    CUDBGResult (*CUDBGAPI_st::* /*member*/)(Theirs...)) {
  return Slot * sizeof(void*) == offset && Slot < api::slots && (passes_alike<Ours, Theirs> && ...);
}

#define CALL(ours, theirs) static_assert(fits(api::ours, offsetof(CUDBGAPI_st, theirs), &CUDBGAPI_st::theirs))
#define SAME(ours, theirs) static_assert(static_cast<unsigned>(api::ours) == static_cast<unsigned>(theirs))
#define SIZE(Ours, Theirs) static_assert(sizeof(api::Ours) == sizeof(Theirs))
#define FIELD(Ours, ours, Theirs, theirs)                                \
  static_assert(offsetof(api::Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof api::Ours{}.ours == sizeof Theirs{}.theirs)

CALL(initialize, initialize);
CALL(finalize, finalize);
CALL(suspend_device, suspendDevice);
CALL(resume_device, resumeDevice);
CALL(read_shared_memory, readSharedMemory);
CALL(get_sm_type, getSmType);
CALL(get_num_sms, getNumSMs);
CALL(get_num_warps, getNumWarps);
CALL(read_call_depth, readCallDepth);
CALL(read_return_address, readVirtualReturnAddress);
CALL(set_event_callback, setNotifyNewEventCallback41);
CALL(clear_attach_state, clearAttachState);
CALL(acknowledge_events, acknowledgeSyncEvents);
CALL(get_next_event, getNextEvent);
CALL(get_image, getElfImageByHandle);
CALL(read_registers, readRegisterRange60);
CALL(read_generic_memory, readGenericMemory);
CALL(read_global_memory, readGlobalMemory);
CALL(request_cleanup, requestCleanupOnDetach);
CALL(read_predicates, readPredicates);
CALL(get_device_name, getDeviceName);
CALL(get_num_uniform_registers, getNumUniformRegisters);
CALL(read_uniform_registers, readUniformRegisterRange);
CALL(read_uniform_predicates, readUniformPredicates);
CALL(get_batch_sizes, getDeviceInfoSizes);
CALL(get_batch, getDeviceInfo);
CALL(get_constant_bank, getConstBankAddress);
CALL(get_grid_info, getGridInfo);
CALL(read_warp_resources, readWarpResources);
CALL(get_convergence, getCbuWarpState);

SAME(known_major, CUDBG_API_VERSION_MAJOR);
SAME(success, CUDBG_SUCCESS);
SAME(attach_not_possible, CUDBG_ERROR_ATTACH_NOT_POSSIBLE);
SAME(not_supported, CUDBG_ERROR_NOT_SUPPORTED);
SAME(lazy_function_loading, CUDBG_DEBUGGER_CAPABILITY_LAZY_FUNCTION_LOADING);
SAME(suspend_events, CUDBG_DEBUGGER_CAPABILITY_SUSPEND_EVENTS);
SAME(no_context_stack_events, CUDBG_DEBUGGER_CAPABILITY_NO_CONTEXT_PUSH_POP_EVENTS);
SAME(sync_queue, CUDBG_EVENT_QUEUE_TYPE_SYNC);
SAME(relocated_image, CUDBG_ELF_IMAGE_TYPE_RELOCATED);
SAME(full_response, CUDBG_RESPONSE_TYPE_FULL);
SAME(active_sms, CUDBG_DEVICE_ATTRIBUTE_SM_ACTIVE_MASK);
SAME(faulted_sms, CUDBG_DEVICE_ATTRIBUTE_SM_EXCEPTION_MASK);
SAME(lane_attributes, CUDBG_WARP_ATTRIBUTE_LANE_ATTRIBUTES);
SAME(warp_exception, CUDBG_WARP_ATTRIBUTE_EXCEPTION);
SAME(cluster_index, CUDBG_WARP_ATTRIBUTE_CLUSTERIDX);
SAME(Event::none, CUDBG_EVENT_INVALID);
SAME(Event::image_loaded, CUDBG_EVENT_ELF_IMAGE_LOADED);
SAME(Event::internal_error, CUDBG_EVENT_INTERNAL_ERROR);
SAME(Event::context_created, CUDBG_EVENT_CTX_CREATE);
SAME(Event::attach_complete, CUDBG_EVENT_ATTACH_COMPLETE);
SAME(Event::detach_complete, CUDBG_EVENT_DETACH_COMPLETE);
SAME(Event::all_suspended, CUDBG_EVENT_ALL_DEVICES_SUSPENDED);

static_assert(sizeof(api::Event) >= sizeof(CUDBGEvent));
FIELD(Event, image.module, CUDBGEvent, cases.elfImageLoaded.module);
FIELD(Event, image.size, CUDBGEvent, cases.elfImageLoaded.size);
FIELD(Event, image.handle, CUDBGEvent, cases.elfImageLoaded.handle);
FIELD(Event, device, CUDBGEvent, cases.contextCreate.dev);
FIELD(Event, error, CUDBGEvent, cases.internalError.errorType);
FIELD(Event, suspension.broken_devices, CUDBGEvent, cases.allDevicesSuspended.brokenDevicesMask);
FIELD(Event, suspension.faulted_devices, CUDBGEvent, cases.allDevicesSuspended.faultedDevicesMask);

SIZE(GridInfo, CUDBGGridInfo);
FIELD(GridInfo, id, CUDBGGridInfo, gridId64);
FIELD(GridInfo, module, CUDBGGridInfo, module);
FIELD(GridInfo, entry, CUDBGGridInfo, functionEntry);
FIELD(GridInfo, blocks, CUDBGGridInfo, gridDim);
FIELD(GridInfo, threads, CUDBGGridInfo, blockDim);
FIELD(GridInfo, cluster, CUDBGGridInfo, clusterDim);

SIZE(BatchSizes, CUDBGDeviceInfoSizes);
FIELD(BatchSizes, buffer, CUDBGDeviceInfoSizes, requiredBufferSize);
FIELD(BatchSizes, device.attributes, CUDBGDeviceInfoSizes, deviceInfoAttributeSizes);
FIELD(BatchSizes, sm.attributes, CUDBGDeviceInfoSizes, smInfoAttributeSizes);
FIELD(BatchSizes, warp.attributes, CUDBGDeviceInfoSizes, warpInfoAttributeSizes);
FIELD(BatchSizes, lane.attributes, CUDBGDeviceInfoSizes, laneInfoAttributeSizes);

SIZE(DeviceRecord, CUDBGDeviceInfo);
FIELD(DeviceRecord, attributes, CUDBGDeviceInfo, deviceAttributeFlags);

SIZE(SmRecord, CUDBGSMInfo);
FIELD(SmRecord, valid_warps, CUDBGSMInfo, warpValidMask);
FIELD(SmRecord, attributes, CUDBGSMInfo, smAttributeFlags);

SIZE(WarpRecord, CUDBGWarpInfo);
FIELD(WarpRecord, grid, CUDBGWarpInfo, gridId);
FIELD(WarpRecord, block, CUDBGWarpInfo, blockIdx);
FIELD(WarpRecord, first_thread, CUDBGWarpInfo, baseThreadIdx);
FIELD(WarpRecord, valid_lanes, CUDBGWarpInfo, validLanes);
FIELD(WarpRecord, attributes, CUDBGWarpInfo, warpAttributeFlags);

SIZE(WarpResources, CUDBGWarpResources);
FIELD(WarpResources, shared_bytes, CUDBGWarpResources, sharedMemSize);
FIELD(WarpResources, registers, CUDBGWarpResources, numRegisters);

SIZE(Convergence, CUDBGCbuWarpState);
FIELD(Convergence, states, CUDBGCbuWarpState, threadState);

}  // namespace
#endif
