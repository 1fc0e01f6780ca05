// Plain CUDA for sm_90a, on each launch route: `unwatched ROUTE [broken]`. Repaired, most routes keep the GPU busy,
// or hold a stream up, for 1.5 s, but no kernel takes over 0.1 s. Broken, one kernel hangs.
#include <cooperative_groups.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include "../../examples/support.hpp"

using support::check;

__global__ void busy(unsigned ms) {
  for (unsigned i = 0; i < 2 * ms; ++i) __nanosleep(500'000);
}

__global__ void endless(volatile unsigned* flag) {
  while (*flag == 0) continue;  // root
}

// The first ends only once the second, which depends on it, has started.
__global__ void overlapping(volatile unsigned* flag, unsigned round, bool is_second) {
  cudaTriggerProgrammaticLaunchCompletion();
  if (is_second) *flag = round;
  while (*flag < round) continue;
}

// It lets its dependents start, but none of the kernels after it is one.
__global__ void trigger_then_count(volatile unsigned* count, unsigned round, bool hangs) {
  if (*count != round) __trap();
  cudaTriggerProgrammaticLaunchCompletion();
  __nanosleep(500'000);
  while (hangs && *count == round) continue;
  *count = round + 1;
}

__global__ void meet(unsigned* count, unsigned round) {
  atomicAdd(count, 1);
  cooperative_groups::this_grid().sync();
  if (*count != round * gridDim.x) __trap();
}

__global__ void __cluster_dims__(2) in_pairs() {}

__global__ void fault(unsigned* nowhere) { *nowhere = 1; }

template <class... Parameters>
void launch_with(cudaLaunchAttribute attribute, cudaStream_t stream, unsigned blocks, void (*kernel)(Parameters...),
                 Parameters... arguments) {
  const cudaLaunchConfig_t config{blocks, 1, 0, stream, &attribute, 1};
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// The program is not linked against the driver.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const auto call = reinterpret_cast<cudaError_t (*)(Arguments...)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name));
  check(call != nullptr ? call(arguments...) : cudaErrorNotSupported);
}

// Of all the SMs. Older toolkits lack the types.
void* green_context() {
  constexpr int sms = 1, with_default_stream = 1;
  alignas(8) std::array<char, 1024> resource{};
  void *description = nullptr, *green = nullptr;
  call_driver("cuDeviceGetDevResource", 0, resource.data(), sms);
  call_driver("cuDevResourceGenerateDesc", &description, resource.data(), 1);
  call_driver("cuGreenCtxCreate", &green, description, 0, with_default_stream);
  return green;
}

// Its handle is likely to be that of the last one, which has been unloaded.
void store_by_new_kernel(unsigned* place, unsigned value) {
  const std::string code =
      ".version 8.0\n.target sm_90\n.entry store(.param .u64 place) { .reg .u64 %at; "
      "ld.param.u64 %at, [place]; st.u32 [%at], " +
      std::to_string(value) + "; }";
  void *library = nullptr, *kernel = nullptr, *argument = &place;
  call_driver("cuLibraryLoadData", &library, code.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  call_driver("cuLibraryGetKernel", &kernel, library, "store");
  for (unsigned i = 0; i < 3; ++i) {
    call_driver("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr);
    unsigned stored = 0;
    check(cudaMemcpy(&stored, place, sizeof stored, cudaMemcpyDeviceToHost));
    if (stored != value) std::puts("another kernel has run");
  }
  call_driver("cuLibraryUnload", library);
}

int main(int argc, char** argv) {
  alarm(60);
  const bool broken = argc > 2;
  const support::device_array<unsigned> flags(2);
  volatile unsigned* never = flags.data();
  cudaStream_t one = nullptr, other = nullptr;
  check(cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  const auto queue = [&](cudaStream_t stream, unsigned count) {
    for (unsigned i = 0; i < count; ++i) busy<<<2, 1, 0, stream>>>(50);
  };
  const auto on = [&](cudaStream_t stream, unsigned count) {
    queue(stream, count);
    if (broken) endless<<<2, 1, 0, stream>>>(never);
  };
  const auto with = [&](cudaLaunchAttribute attribute) {
    for (unsigned i = 0; i < 30; ++i) launch_with(attribute, one, 2, busy, 50U);
    if (broken) launch_with(attribute, one, 2, endless, never);
  };
  const auto by_driver = [&](const char* name) {
    const auto start = [&](auto* kernel, void* argument) {
      cudaFunction_t function = nullptr;
      check(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(kernel)));
      call_driver(name, function, 2, 1, 1, 1, 1, 1, 0, one, &argument, nullptr);
    };
    unsigned ms = 50;
    for (unsigned i = 0; i < 30; ++i) start(busy, &ms);
    if (broken) start(endless, &never);
  };
  const auto in_new_context = [&] {
    check(cudaMalloc(const_cast<unsigned**>(&never), sizeof(unsigned)));
    check(cudaMemset(const_cast<unsigned*>(never), 0, sizeof(unsigned)));
    on(nullptr, 30);
  };
  // A later context may have the address of one that has ended.
  const auto after_others = [&](const char* end, auto enter) {
    for (unsigned i = 0; i < 3; ++i) {
      void* context = enter();
      for (unsigned launch = 0; launch < 100; ++launch) busy<<<1, 1>>>(0);
      check(cudaDeviceSynchronize());
      call_driver(end, context);
    }
    enter();
    in_new_context();
  };
  cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative}, cluster{cudaLaunchAttributeClusterDimension},
      dependent{cudaLaunchAttributeProgrammaticStreamSerialization}, plain{cudaLaunchAttributeIgnore};
  cooperative.val.cooperative = dependent.val.programmaticStreamSerializationAllowed = 1;
  cluster.val.clusterDim = {2, 1, 1};

  const std::map<std::string, std::function<void()>> routes = {
      {"legacy", [&] { on(nullptr, 30); }},
      {"per_thread", [&] { on(cudaStreamPerThread, 30); }},
      {"cooperative", [&] { with(cooperative); }},
      {"cluster", [&] { with(cluster); }},
      {"event_wait",
       [&] {
         cudaEvent_t done = nullptr;
         check(cudaEventCreate(&done));
         queue(other, 30);
         queue(one, 1);
         check(cudaEventRecord(done, other));
         check(cudaStreamWaitEvent(one, done));
         on(one, 1);
       }},
      {"host_function",
       [&] {
         queue(one, 1);
         check(cudaLaunchHostFunc(
             one, [](void* /*data*/) { usleep(1'500'000); }, nullptr));
         on(one, 1);
       }},
      {"graph",
       [&] {
         cudaGraph_t graph = nullptr;
         cudaGraphExec_t executable = nullptr;
         queue(other, 6);
         check(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
         on(one, 1);
         usleep(200'000);
         check(cudaStreamEndCapture(one, &graph));
         check(cudaGraphInstantiate(&executable, graph));
         for (unsigned i = 0; i < 30; ++i) check(cudaGraphLaunch(executable, one));
       }},
      {"dependent",
       [&] {
         queue(one, 1);
         for (unsigned round = 1; round < 50; ++round) {
           launch_with(plain, one, 1, overlapping, never + 1, round, false);
           launch_with(dependent, one, 1, overlapping, never + 1, round, true);
         }
         on(one, 1);
       }},
      {"early_trigger",
       [&] {
         for (unsigned round = 0; round < 50; ++round) trigger_then_count<<<1, 1, 0, one>>>(never + 1, round, false);
         trigger_then_count<<<1, 1, 0, one>>>(never + 1, 50, broken);
         queue(one, 1);
       }},
      {"idle",
       [&] {
         queue(nullptr, 1);
         on(one, 1);
         sleep(broken ? 30 : 2);
       }},
      {"oversubscribed",
       [&] {
         busy<<<100'000, 1, 0, one>>>(0);
         if (broken) endless<<<100'000, 1, 0, one>>>(never);
         queue(one, 1);
       }},
      {"described",
       [&] {
         constexpr int threads = 96, bytes = 40'000;
         int sms = 0, per_sm = 0;
         check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
         check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, endless, threads, bytes));
         std::printf("%p\n%d SMs x %d", static_cast<void*>(one), sms, per_sm);
         std::fflush(stdout);
         if (broken) endless<<<2, threads, bytes, one>>>(never);
       }},
      {"threads",
       [&] {
         for (unsigned i = 0; i < 30; ++i) std::thread(queue, one, 1).join();
         std::thread(on, one, 0).join();
         queue(one, 1);
       }},
      {"crowd",
       [&] {
         const auto rush = [&](cudaStream_t stream, unsigned count) {
           for (unsigned i = 0; i < count; ++i) busy<<<1, 1, 0, stream>>>(0);
         };
         // Loading it later would wait for the others.
         cudaFuncAttributes unused{};
         check(cudaFuncGetAttributes(&unused, endless));
         std::thread sharing(rush, one, 20'000), apart(rush, other, 40'000), own(rush, cudaStreamPerThread, 40'000);
         rush(one, 20'000);
         sharing.join();
         on(one, 0);
         rush(one, 200);
         apart.join();
         own.join();
       }},
      {"grid_sync",
       [&] {
         unsigned* count = flags.data() + 1;
         for (unsigned round = 1; round <= 1000; ++round) {
           void* arguments[] = {&count, &round};
           check(cudaLaunchCooperativeKernel(meet, 100, 1, arguments));
         }
         void* flag = &never;
         if (broken) check(cudaLaunchCooperativeKernel(endless, 2, 1, &flag));
         queue(nullptr, 1);
       }},
      {"own_event",
       [&] {
         cudaLaunchAttribute own{cudaLaunchAttributeProgrammaticEvent};
         check(cudaEventCreateWithFlags(&own.val.programmaticEvent.event, cudaEventDisableTiming));
         launch_with(own, one, 1, busy, 100U);
         if (cudaEventQuery(own.val.programmaticEvent.event) != cudaErrorNotReady) std::puts("the event is lost");
         with(own);
       }},
      {"refused",
       [&] {
         busy<<<1, 2048>>>(0);
         std::puts(cudaGetErrorName(cudaGetLastError()));
         busy<<<1, 1, 1 << 20>>>(0);
         std::puts(cudaGetErrorName(cudaGetLastError()));
         for (const int allowed : {100'000, 50'000, 100'000}) {
           check(cudaFuncSetAttribute(busy, cudaFuncAttributeMaxDynamicSharedMemorySize, allowed));
           for (unsigned i = 0; i < 3; ++i) busy<<<1, 1, 100'000>>>(0);
           std::puts(cudaGetErrorName(cudaGetLastError()));
         }
         const cudaLaunchConfig_t too_large{100'000, 1, 0, one, &cooperative, 1};
         cudaLaunchKernelEx(&too_large, busy, 0U);
         std::puts(cudaGetErrorName(cudaGetLastError()));
         for (const unsigned blocks : {100'000, 3, 2})
           std::puts(cudaGetErrorName(cudaLaunchCooperativeKernel(in_pairs, blocks, 1, nullptr)));
         unsigned ms = 0;
         void* argument = &ms;
         std::puts(cudaGetErrorName(cudaLaunchCooperativeKernel(busy, 100'000, 1, &argument)));
         queue(one, 1);
       }},
      {"reset",
       [&] {
         queue(one, 2);
         check(cudaDeviceReset());
         in_new_context();
       }},
      {"reloaded",
       [&] {
         for (unsigned value = 1; value <= 10; ++value) store_by_new_kernel(flags.data() + 1, value);
         on(nullptr, 1);
       }},
      {"detached",
       [&] {
         after_others("cuCtxDetach", [] {
           void* context = nullptr;
           call_driver("cuCtxCreate_v2", &context, 0, 0);
           return context;
         });
       }},
      {"green",
       [&] {
         after_others("cuGreenCtxDestroy", [] {
           void *green = green_context(), *context = nullptr;
           call_driver("cuCtxFromGreenCtx", &context, green);
           call_driver("cuCtxSetCurrent", context);
           return green;
         });
       }},
      {"green_stream",
       [&] {
         cudaStream_t stream = nullptr;
         call_driver("cuGreenCtxStreamCreate", &stream, green_context(), cudaStreamNonBlocking, 0);
         on(stream, 30);
         check(cudaStreamSynchronize(stream));
       }},
      {"alternating",
       [&] {
         for (unsigned i = 0; i < 20'000; ++i) busy<<<1, 1, 0, i % 2 == 0 ? one : other>>>(0);
         on(one, 0);
         for (unsigned i = 0; i < 60; ++i) queue(i % 2 == 0 ? other : one, 1);
       }},
      {"driver", [&] { by_driver("cuLaunchKernel"); }},
      {"driver_cooperative", [&] { by_driver("cuLaunchCooperativeKernel"); }},
      {"full_queue",
       [&] {
         on(one, 1);
         for (unsigned i = 0; i < 20'000; ++i) busy<<<1, 1, 0, one>>>(0);
       }},
      {"fault", [&] { fault<<<1, 1>>>(nullptr); }}};
  routes.at(argc > 1 ? argv[1] : "")();
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
