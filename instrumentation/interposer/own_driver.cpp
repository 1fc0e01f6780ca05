#include "instrumentation/interposer/own_driver.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <climits>
#include <cstdlib>
#include <span>
#include <vector>

#include "instrumentation/interposer/dynamic_section.hpp"
#include "instrumentation/interposer/log.hpp"

namespace warpdog::interposer {
namespace {

constexpr std::string_view driver_name = "libcuda.so.1";

link_map* library_at(const void* address) {
  Dl_info info{};
  void* library = nullptr;
  return dladdr1(address, &info, &library, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(library) : nullptr;
}

link_map* this_library() { return library_at(driver_name.data()); }

link_map* first_that_links_the_driver() {
  link_map* library = this_library();
  while (library->l_prev != nullptr) library = library->l_prev;
  for (; library != nullptr; library = library->l_next)
    for (const ElfW(Dyn)* entry = library->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry)
      if (entry->d_tag == DT_NEEDED && dynamic_table<char>(*library, DT_STRTAB) + entry->d_un.d_val == driver_name)
        return library;
  return nullptr;
}

link_map* caller_of_dlopen() {
  const auto visit = [](_Unwind_Context* frame, void* result) {
    link_map* library = library_at(reinterpret_cast<const void*>(_Unwind_GetIP(frame)));
    if (library == nullptr || library == this_library()) return _URC_NO_REASON;
    const std::string_view path = library->l_name, name = path.substr(path.rfind('/') + 1);
    for (const char* of_the_loader : {"ld-", "libc.so", "libdl.so"})
      if (name.starts_with(of_the_loader)) return _URC_NO_REASON;
    *static_cast<link_map**>(result) = library;
    return _URC_END_OF_STACK;
  };
  link_map* caller = nullptr;
  _Unwind_Backtrace(visit, &caller);
  return caller;
}

// Those that come before the loader's cache: LD_LIBRARY_PATH, and the library's RUNPATH.
std::vector<std::string> directories_searched_for(link_map* library) {
  Dl_serinfo size{};
  if (library == nullptr || dlinfo(library, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> buffer(size.dls_size / sizeof size + 1, size);
  if (dlinfo(library, RTLD_DI_SERINFO, buffer.data()) != 0) return {};
  std::vector<std::string> directories;
  for (const Dl_serpath& path : std::span(buffer.front().dls_serpath, size.dls_cnt))
    directories.emplace_back(path.dls_name);
  // The list ends with the system's directories, and does not mark them.
  while (!directories.empty() && (directories.back().starts_with("/lib") || directories.back().starts_with("/usr/lib")))
    directories.pop_back();
  return directories;
}

void* open_own_driver() {
  link_map* linker = first_that_links_the_driver();
  for (const std::string& directory : directories_searched_for(linker != nullptr ? linker : caller_of_dlopen()))
    if (const bool is_warpdogs = access((directory + "/" + driver_alias).c_str(), F_OK) == 0; !is_warpdogs)
      if (void* library = dlopen((directory + "/").append(driver_name).c_str(), RTLD_LAZY)) return library;
  return dlopen(driver_alias, RTLD_LAZY);
}

}  // namespace

void* own_driver() {
  static void* const library = open_own_driver();
  return library;
}

std::string file_holding(const void* inside) {
  const link_map* library = library_at(inside);
  std::array<char, PATH_MAX> path{};
  return library != nullptr && realpath(library->l_name, path.data()) != nullptr ? path.data() : "";
}

}  // namespace warpdog::interposer
