// fake_launches exported|looked_up STEP...: a step is KERNEL:MS, wait:MS, fill:MS, graph:MS, sleep:MS, say_running, or
// the name of a call. &STEP+STEP... makes them in a new thread, and |STEP+STEP... does not wait for that. ?NAME prints
// whether the driver has it. threads:N, shared:BYTES, stream:HANDLE, times:N, dependent:1, cooperative:1 and
// one_handle:1, which gives all kernels the same, hold for the launches after them. nccl:SIZE joins a communicator, and
// @OPERATION:MS is then a collective of `elements:N`, or a transfer with that peer. serve_ras and abort do so, and
// spin:MS keeps a core busy.
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <thread>

#include "instrumentation/interposer/driver.hpp"
#include "tests/fake_driver/nccl.hpp"

int main(int argc, char** argv) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr || argc < 2) return 1;
  void* const none = nullptr;
  const auto call = [&](const char* name, auto... arguments) {
    void* function = dlsym(driver, name);
    if (std::string(argv[1]) == "looked_up")
      reinterpret_cast<int (*)(const char*, void**, int, long, void*)>(dlsym(driver, "cuGetProcAddress_v2"))(
          name, &function, 13000, 0, nullptr);
    return reinterpret_cast<int (*)(decltype(arguments)...)>(function)(arguments...);
  };
  std::map<std::string, std::uint32_t> shape = {{"threads", 64},  {"shared", 0},      {"stream", 0},
                                                {"dependent", 0}, {"cooperative", 0}, {"one_handle", 0},
                                                {"times", 1},     {"elements", 1024}};
  std::set<std::string> kernels;
  fake::Nccl nccl;
  std::array<char, 64> only_kernel{};
  const auto handle_of = [&](const std::string& name) -> const char* {
    const char* handle = nullptr;
    if (shape["one_handle"] == 0)
      return call("cuModuleGetFunction", &handle, none, kernels.insert(name).first->c_str()), handle;
    std::snprintf(only_kernel.data(), only_kernel.size(), "%s", name.c_str());
    return only_kernel.data();
  };
  const auto take = [&](const std::string& step) {
    const std::size_t colon = step.find(':');
    const std::string name = step.substr(0, colon);
    const std::uint32_t number = colon == std::string::npos ? 0 : std::stoi(step.substr(colon + 1));
    void* const stream = reinterpret_cast<void*>(std::uintptr_t{shape["stream"]});
    if (name == "cuCtxDetach") {
      void* context = nullptr;
      call("cuCtxGetCurrent", &context);
      call("cuCtxDetach", context);
    } else if (name == "say_running") {
      std::printf("running %d\n", getpid());
      std::fflush(stdout);
    } else if (name == "nccl") {
      nccl.join(static_cast<int>(number));
    } else if (name == "serve_ras") {
      fake::Nccl::serve_ras();
    } else if (name.starts_with('@')) {
      for (std::uint32_t i = 0; i < shape["times"]; ++i) {
        call("cuLaunchKernel", handle_of("ncclDevKernel_" + name.substr(1) + "_RING_LL"), number, 1, 1, 64, 1, 1, 0,
             stream, none, none);
        nccl.tell(name.substr(1), shape["elements"]);
      }
    } else if (name == "abort") {
      std::raise(SIGKILL);
    } else if (name == "spin") {
      for (const auto end = fake::Clock::now() + std::chrono::milliseconds(number); fake::Clock::now() < end;) continue;
    } else if (name.starts_with('?')) {
      std::printf("%s %d\n", name.c_str(), dlsym(driver, &name[1]) != nullptr ? 1 : 0);
    } else if (colon == std::string::npos) {
      for (std::uint32_t i = 0; i < shape["times"]; ++i) call(name.c_str(), stream);
    } else if (name == "sleep") {
      std::this_thread::sleep_for(std::chrono::milliseconds(number));
    } else if (name == "fill") {
      call("cuMemsetD8Async", none, 0, number, stream);
    } else if (name == "graph") {
      call("cuGraphLaunch", number, stream);
    } else if (name == "wait") {
      call("cuStreamWaitValue32", stream, number);
    } else if (shape.contains(name)) {
      shape[name] = number;
    } else if (shape["dependent"] != 0) {
      using namespace warpdog::interposer;
      const LaunchAttribute overlap = {LaunchAttribute::programmatic_serialization, {1}};
      const LaunchConfig config = {{number, 1, 1}, {shape["threads"], 1, 1}, shape["shared"], stream, &overlap, 1};
      for (std::uint32_t i = 0; i < shape["times"]; ++i) call("cuLaunchKernelEx", &config, handle_of(name), none, none);
    } else {
      for (std::uint32_t i = 0; i < shape["times"]; ++i)
        call(shape["cooperative"] != 0 ? "cuLaunchCooperativeKernel" : "cuLaunchKernel", handle_of(name), number, 1, 1,
             shape["threads"], 1, 1, shape["shared"], stream, none, none);
    }
  };
  for (int i = 2; i < argc; ++i) {
    if (argv[i][0] != '&' && argv[i][0] != '|') {
      take(argv[i]);
      continue;
    }
    std::thread thread([&take, list = std::string(argv[i] + 1)] {
      std::istringstream steps(list);
      for (std::string step; std::getline(steps, step, '+');) take(step);
    });
    argv[i][0] == '&' ? thread.join() : thread.detach();
  }
  int version = 0;
  call("cuDriverGetVersion", &version);
  std::printf("version %d\n", version);
}
