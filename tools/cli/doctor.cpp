// warpdog doctor. Unlike a watchdog, it does call the driver.
#include <dlfcn.h>
#include <fmt/core.h>

#include <warpdog/detail/link.hpp>

#include "daemon/report/json.hpp"
#include "daemon/report/store.hpp"
#include "instrumentation/sass/nvdisasm.hpp"
#include "instrumentation/system/environment.hpp"
#include "instrumentation/system/files.hpp"
#include "instrumentation/system/spawn.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/driver_hook.hpp"
#include "tools/cli/table.hpp"

namespace warpdog {
namespace {

class Checkup {
 public:
  std::string run() {
    check_driver();
    const std::string nvdisasm = sass::find_nvdisasm();
    add(access(nvdisasm.c_str(), X_OK) == 0, "nvdisasm", nvdisasm,
        "not found, so samples and dumps give places but no diagnosis; it comes with the CUDA Toolkit, with Triton, "
        "and as the package nvidia-cuda-nvdisasm");
    const std::string socket = layout::chosen_socket();
    add(static_cast<bool>(detail::connect_to(socket)), "daemon", "at " + socket,
        "not running; start `warpdog daemon`, or do without through `warpdog run`");
    attempt("store", "; set WARPDOG_STORE", [] {
      const Store store;
      (void)store.draft({});
      return fmt::format("{} reports in {}", store.list().size(), store.directory().string());
    });
    const std::string cuda_gdb = find_toolkit_program("cuda-gdb");
    add(access(cuda_gdb.c_str(), X_OK) == 0, "cuda-gdb", cuda_gdb,
        "not found, so `warpdog inspect` works only on watched processes; it comes with the CUDA Toolkit");
    return table_text(rows_);
  }

  // A kernel that watches the clock for two seconds.
  void run_a_long_kernel() {
    constexpr const char* code =
        ".version 7.0\n.target sm_50\n.entry linger() { .reg .u64 %end, %now; .reg .pred %early; "
        "mov.u64 %end, %globaltimer; add.u64 %end, %end, 2000000000; "
        "again: mov.u64 %now, %globaltimer; setp.lt.u64 %early, %now, %end; @%early bra again; }";
    void *context = nullptr, *module = nullptr, *kernel = nullptr, *none = nullptr;
    driver_ = dlopen("libcuda.so.1", RTLD_LAZY);
    call("cuInit", 0U);
    call("cuDevicePrimaryCtxRetain", &context, 0);
    call("cuCtxSetCurrent", context);
    call("cuModuleLoadData", &module, code);
    call("cuModuleGetFunction", &kernel, module, "linger");
    call("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U, none, none, none);
    call("cuCtxSynchronize");
  }

 private:
  void add(bool works, const std::string& what, const std::string& if_so, const std::string& if_not) {
    rows_.push_back({works ? "ok" : "no", what, works ? if_so : if_not});
  }

  template <class Try>
  bool attempt(const std::string& what, const std::string& advice, Try try_it) {
    try {
      add(true, what, try_it(), "");
      return true;
    } catch (const std::runtime_error& failure) {
      add(false, what, "", failure.what() + advice);
      return false;
    }
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver_, name));
    if (function == nullptr) throw std::runtime_error(fmt::format("the driver has no {}", name));
    if (const int error = function(arguments...))
      throw std::runtime_error(fmt::format("{} fails with CUDA error {}", name, error));
  }

  [[nodiscard]] int attribute(int which, int device) const {
    int value = 0;
    call("cuDeviceGetAttribute", &value, which, device);
    return value;
  }

  void check_driver() {
    int devices = 0;
    const std::string path = real_driver();
    const bool works = attempt("driver", "; the CPU executor and `warpdog report` need none", [&] {
      if (path.empty()) throw std::runtime_error("there is no libcuda.so.1");
      driver_ = dlopen(path.c_str(), RTLD_LAZY);
      int version = 0;
      call("cuInit", 0U);
      call("cuDriverGetVersion", &version);
      call("cuDeviceGetCount", &devices);
      return fmt::format("CUDA {}.{}, {}", version / 1000, version % 1000 / 10, path);
    });
    if (!works || devices == 0)
      return add(false, "GPU", "", "none, so pinned memory, MPS, sampling and core dumps are not checked");
    for (int device = 0; device < devices; ++device) check_device(device);
    attempt("launch log", "", [] { return interposer_library().string(); });
    attempt("sampling", "", try_a_sample);
    const bool has_dumps = dlsym(driver_, "cuCoredumpGetAttribute") != nullptr,
               is_wsl = path.starts_with("/usr/lib/wsl/");
    add(has_dumps && !is_wsl && environment("CUDA_INJECTION64_PATH").empty(), "core dumps",
        "offered, though only tested with driver 580; none was taken, and none comes while a profiler runs",
        is_wsl      ? "WSL has none on request"
        : has_dumps ? "CUDA_INJECTION64_PATH shuts them out; unset it"
                    : "they need a driver for CUDA 12.1 or later");
  }

  static std::string try_a_sample() {
    const std::string self = std::filesystem::read_symlink("/proc/self/exe");
    const Captured ran = capture({"env", "WARPDOG_STORE=/dev/null", "WARPDOG_SOCKET=", self, "run", "--kernel-warning",
                                  "200ms", "--json", "/dev/stdout", "--", self, "doctor", "--long-kernel"});
    const Report report = ran.status == 0 ? from_json(ran.out) : Report{};
    if (std::ranges::count(report.findings, Evidence::live_sample, &ReportedFinding::evidence) != 0)
      return "a running kernel was stopped, read and let go on";
    throw std::runtime_error(!report.notes.empty()
                                 ? report.notes.front()
                                 : "a test kernel gave no sample: " + ran.err.substr(0, ran.err.find('\n')));
  }

  void check_device(int device) {
    constexpr int sm_count = 16, major = 75, minor = 76, mps_enabled = 133;
    constexpr unsigned device_map = 2;
    attempt(fmt::format("GPU {}", device), "", [&] {
      std::array<char, 256> name{};
      call("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
      const int architecture = 10 * attribute(major, device) + attribute(minor, device);
      if (architecture < 75)
        throw std::runtime_error(fmt::format("{} is sm_{}, and the primitives need sm_75", name.data(), architecture));
      return fmt::format("{}, sm_{}, {} SMs", name.data(), architecture, attribute(sm_count, device));
    });
    attempt("pinned memory", "; the primitives need it, and the launch log does not", [&] {
      const detail::board_file file;
      void* context = nullptr;
      call("cuDevicePrimaryCtxRetain", &context, device);
      call("cuCtxSetCurrent", context);
      call("cuMemHostRegister_v2", &file.board(), sizeof file.board(), device_map);
      call("cuMemHostUnregister", &file.board());
      call("cuDevicePrimaryCtxRelease_v2", device);
      return "a board can be pinned and mapped";
    });
    attempt("MPS", "", [&] {
      if (attribute(mps_enabled, device) != 0)
        throw std::runtime_error("in use: an abort can harm its other clients, so choose --on-stall recover or report");
      return "not in use, so an abort harms no other process";
    });
  }

  std::vector<Row> rows_;
  void* driver_ = nullptr;
};

}  // namespace

int doctor(bool is_the_patient) {
  if (is_the_patient)
    Checkup().run_a_long_kernel();
  else
    write_out(Checkup().run());
  return 0;
}

}  // namespace warpdog
