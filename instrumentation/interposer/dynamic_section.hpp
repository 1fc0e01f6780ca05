#pragma once

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace warpdog::interposer {

// An entry of a loaded library's dynamic section, such as DT_RELASZ. Zero if it has none.
inline ElfW(Addr) dynamic_value(const link_map& library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry)
    if (entry->d_tag == tag) return entry->d_un.d_ptr;
  return 0;
}

// One of its tables, such as DT_SYMTAB. Null if it has none.
template <class T>
T* dynamic_table(const link_map& library, ElfW(Sxword) tag) {
  const ElfW(Addr) at = dynamic_value(library, tag);
  // The loader turns these offsets into addresses, unless the section is read-only.
  return reinterpret_cast<T*>(at != 0 && at < library.l_addr ? library.l_addr + at : at);
}

// Sets the access to the pages that hold these entries of a table. False if that is refused.
template <class T>
bool protect(std::span<T> entries, int access) {
  const auto start = reinterpret_cast<ElfW(Addr)>(entries.data());
  const ElfW(Addr) into_page = start % static_cast<ElfW(Addr)>(getpagesize());
  return mprotect(reinterpret_cast<void*>(start - into_page), into_page + entries.size_bytes(), access) == 0;
}

}  // namespace warpdog::interposer
