#include "tools/cli/driver_hook.hpp"

#include <dlfcn.h>
#include <link.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include "instrumentation/interposer/log.hpp"
#include "instrumentation/nccl/profiler_api.hpp"
#include "instrumentation/sampler/client.hpp"
#include "instrumentation/system/environment.hpp"

namespace warpdog {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "warpdog-driver-";

// The loader splits at the first two, and expands the third.
bool fits_a_search_path(const fs::path& directory) {
  return directory.string().find_first_of(":;$") == std::string::npos;
}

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
                              status.st_uid == geteuid() && fs::is_symlink(path / interposer::driver_alias, ignored) &&
                              lock(path))
      fs::remove_all(path, ignored);
}

// NCCL takes only one, and the user's must stay.
bool has_own_nccl_profiler() {
  std::ostringstream loaders_cache;
  loaders_cache << std::ifstream("/etc/ld.so.cache").rdbuf();
  if (loaders_cache.view().find(nccl::profiler_library) != std::string_view::npos) return true;
  std::istringstream folders(environment("LD_LIBRARY_PATH"));
  std::error_code missing;
  for (std::string folder; std::getline(folders, folder, ':');)
    if (fs::exists(fs::path(folder) / nccl::profiler_library, missing) &&
        !fs::exists(fs::path(folder) / interposer::driver_alias, missing))
      return true;
  return false;
}

// Programs that run may be using the link.
void relink(const fs::path& target, const fs::path& link) {
  const fs::path aside = fmt::format("{}.{}", link.string(), getpid());
  fs::create_symlink(target, aside);
  fs::rename(aside, link);
}

}  // namespace

fs::path real_driver() {
  // Under another `warpdog run`, the first name is taken by its link.
  for (const char* name : {interposer::driver_alias, "libcuda.so.1"})
    if (link_map* loaded = nullptr; void* library = dlopen(name, RTLD_LAZY))
      if (dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0) return fs::canonical(loaded->l_name);
  return {};
}

fs::path interposer_library() {
  fs::path path = sampler::parts_directory() / "libcuda.so.1";
  if (!fs::exists(path)) throw std::runtime_error("a part of warpdog is missing: " + path.string());
  return path;
}

DriverHook::DriverHook(const fs::path& lasting) {
  const fs::path driver = real_driver();
  if (driver.empty()) return;
  const fs::path interposer = interposer_library();
  if (lasting.empty()) {
    for (const fs::path temporary : {environment("TMPDIR"), std::string("/tmp"), std::string("/dev/shm")}) {
      std::string pattern = temporary / (std::string(prefix) + "XXXXXX");
      if (!temporary.is_absolute() || !fits_a_search_path(temporary) || mkdtemp(pattern.data()) == nullptr) continue;
      directory_ = pattern;
      lock_ = lock(directory_);
      remove_abandoned(temporary);
      break;
    }
    if (directory_.empty()) {
      spdlog::warn("only warpdog's primitives are watched: none of TMPDIR, /tmp and /dev/shm can be written to");
      return;
    }
  } else {
    if (!fits_a_search_path(lasting))
      throw std::runtime_error(lasting.string() +
                               " cannot be in LD_LIBRARY_PATH; set XDG_STATE_HOME to a plainer path");
    fs::create_directories(directory_ = lasting);
    fs::permissions(directory_, fs::perms::owner_all);
  }
  relink(driver, directory_ / interposer::driver_alias);
  for (const char* name : {"libcuda.so.1", "libcuda.so"}) relink(interposer, directory_ / name);
  std::error_code missing;
  if (has_own_nccl_profiler())
    fs::remove(directory_ / nccl::profiler_library, missing);
  else
    relink(interposer, directory_ / nccl::profiler_library);
}

Variables DriverHook::variables(bool arm_dumps) const {
  if (directory_.empty()) return {};
  const std::string ours = directory_.string() + ":", others = environment("LD_LIBRARY_PATH");
  Variables variables = {{"LD_LIBRARY_PATH", others.empty()                     ? directory_.string()
                                             : (others + ":").starts_with(ours) ? others
                                                                                : ours + others}};
  if (!arm_dumps) return variables;
  spdlog::info("--dump arms GPU core dumps, which can hide a memory fault or turn it into SIGABRT");
  variables.insert({{interposer::dumps_variable, directory_},
                    {"CUDA_ENABLE_USER_TRIGGERED_COREDUMP", "1"},
                    {"CUDA_COREDUMP_PIPE", directory_ / "pipe.%p"},
                    {"CUDA_COREDUMP_FILE", directory_ / "core.%p"},
                    // With the constant banks, driver 580 never finishes the dump of some kernels, such as CUTLASS's.
                    {"CUDA_COREDUMP_GENERATION_FLAGS",
                     "skip_global_memory,skip_constbank_memory,skip_local_memory,skip_nonrelocated_elf_images"}});
  return variables;
}

DriverHook::~DriverHook() {
  std::error_code ignored;
  if (lock_) fs::remove_all(directory_, ignored);
}

}  // namespace warpdog
