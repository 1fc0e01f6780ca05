#pragma once

#include <link.h>

namespace warpdog::interposer {

// One of the tables of a loaded library, such as DT_SYMTAB. Null if it has none.
template <class T>
T* dynamic_table(const link_map& library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry)
    // The loader turns these offsets into addresses, unless the section is read-only.
    if (const ElfW(Addr) at = entry->d_un.d_ptr; entry->d_tag == tag)
      return reinterpret_cast<T*>(at < library.l_addr ? library.l_addr + at : at);
  return nullptr;
}

}  // namespace warpdog::interposer
