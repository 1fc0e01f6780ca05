#pragma once

#include <gelf.h>

#include <memory>

#include "instrumentation/sass/image.hpp"

namespace warpdog::sass {

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

// libelf only reads the bytes. The handle is null if they are no ELF file, which its functions accept.
inline ElfHandle open_elf(Bytes bytes) {
  elf_version(EV_CURRENT);
  return {elf_memory(const_cast<char*>(bytes.data()), bytes.size()), &elf_end};
}

}  // namespace warpdog::sass
