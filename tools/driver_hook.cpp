#include "tools/driver_hook.hpp"

#include <dlfcn.h>
#include <link.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "instrumentation/environment.hpp"
#include "instrumentation/launches/log.hpp"

namespace warpdog {
namespace {

namespace fs = std::filesystem;

// Loading the driver does not start it.
fs::path real_driver() {
  // Under another `warpdog run`, the first name is taken by its link.
  for (const char* name : {launches::driver_alias, "libcuda.so.1"})
    if (link_map* loaded = nullptr; void* library = dlopen(name, RTLD_LAZY))
      if (dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0) return fs::canonical(loaded->l_name);
  return {};
}

constexpr std::string_view prefix = "warpdog-driver-";

// None if another process holds it.
detail::descriptor lock(const fs::path& directory) {
  detail::descriptor held(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return flock(held.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(held) : detail::descriptor();
}

// A warpdog that gets SIGKILL leaves its directory. One that is empty may be about to be locked.
void remove_abandoned(const fs::path& temporary) {
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(temporary, ignored))
    if (struct stat status{}; path.filename().string().starts_with(prefix) && lstat(path.c_str(), &status) == 0 &&
                              status.st_uid == geteuid() && fs::is_symlink(path / launches::driver_alias, ignored) &&
                              lock(path))
      fs::remove_all(path, ignored);
}

void set(const char* variable, const std::string& value) { setenv(variable, value.c_str(), 1); }

}  // namespace

DriverHook::DriverHook(bool arm_dumps) {
  const fs::path driver = real_driver();
  if (driver.empty()) return;
  const fs::path stand_in = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/warpdog/libcuda.so.1";
  if (!fs::exists(stand_in)) throw std::runtime_error("a part of warpdog is missing: " + stand_in.string());
  const fs::path temporary = fs::absolute(fs::temp_directory_path());
  remove_abandoned(temporary);
  std::string pattern = temporary / (std::string(prefix) + "XXXXXX");
  if (mkdtemp(pattern.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make " + pattern + " for the launch log");
  directory_ = pattern;
  lock_ = lock(directory_);

  fs::create_symlink(driver, directory_ / launches::driver_alias);
  for (const char* name : {"libcuda.so.1", "libcuda.so"}) fs::create_symlink(stand_in, directory_ / name);
  const std::string others = environment("LD_LIBRARY_PATH");
  set("LD_LIBRARY_PATH", pattern + (others.empty() ? "" : ":" + others));
  if (!arm_dumps) return;
  spdlog::info("--dump arms GPU core dumps, which can hide a memory fault or turn it into SIGABRT");
  set("CUDA_ENABLE_USER_TRIGGERED_COREDUMP", "1");
  set("CUDA_COREDUMP_PIPE", directory_ / "pipe.%p");
  set("CUDA_COREDUMP_FILE", directory_ / "core.%p");
  // With the constant banks, driver 580 never finishes the dump of some kernels, such as those of CUTLASS.
  set("CUDA_COREDUMP_GENERATION_FLAGS",
      "skip_global_memory,skip_constbank_memory,skip_local_memory,skip_nonrelocated_elf_images");
}

DriverHook::~DriverHook() {
  std::error_code ignored;
  if (!directory_.empty()) fs::remove_all(directory_, ignored);
}

}  // namespace warpdog
