// Takes the place of libcuda.so.1. Each of the driver's names is a jump, to the program's own driver or to a hook, and
// a name that this driver lacks is taken out again: programs probe for names, and take the first that they find.
#include <dlfcn.h>
#include <sys/mman.h>

#include <span>

#include "instrumentation/interposer/dynamic_section.hpp"
#include "instrumentation/interposer/helper.hpp"
#include "instrumentation/interposer/hooks.hpp"

// A jump leaves every register and the stack as they are, whatever the function takes.
#if defined(__x86_64__)
#define WARPDOG_JUMP "jmp *warpdog_targets + 8 * .Lslot(%rip)\n"
#elif defined(__aarch64__)
#define WARPDOG_JUMP \
  "adrp x16, warpdog_targets + 8 * .Lslot\n ldr x16, [x16, :lo12:warpdog_targets + 8 * .Lslot]\n br x16\n"
#else
#error "CUDA runs on x86-64 and AArch64"
#endif

// clang-format off
#define WARPDOG_DRIVER_NAMES(...)                                                        \
  asm(".pushsection .text\n .balign 16\n .set .Lslot, 0\n warpdog_jumps:\n"              \
      ".irp name, " #__VA_ARGS__ "\n"                                                    \
      ".globl \\name\n .type \\name, %function\n \\name:\n" WARPDOG_JUMP                 \
      ".balign 16\n .size \\name, 16\n .set .Lslot, .Lslot + 1\n"                        \
      ".endr\n .popsection\n"                                                            \
      ".pushsection .bss\n .balign 8\n warpdog_targets: .zero 8 * .Lslot\n .popsection");
// clang-format on
#include "instrumentation/interposer/driver_names.inc"

extern "C" {
[[gnu::visibility("hidden")]] extern const char warpdog_jumps[][16];
[[gnu::visibility("hidden")]] extern warpdog::interposer::Function warpdog_targets[];
}

namespace warpdog::interposer {
namespace {

// For a program that the loader has bound to a name before that was taken out.
template <class... Words>
Result missing(Words... /*unused*/) {
  return not_found;
}

[[gnu::constructor]] void aim_jumps() {
  Dl_info info{};
  void* self = nullptr;
  dladdr1(static_cast<const void*>(warpdog_targets), &info, &self, RTLD_DL_LINKMAP);
  const link_map& library = *static_cast<link_map*>(self);
  // The second word of the hash table is the number of symbols.
  const std::span symbols(dynamic_table<ElfW(Sym)>(library, DT_SYMTAB), dynamic_table<Elf32_Word>(library, DT_HASH)[1]);
  protect(symbols, PROT_READ | PROT_WRITE);
  for (ElfW(Sym) & symbol : symbols) {
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    const char* name = dynamic_table<char>(library, DT_STRTAB) + symbol.st_name;
    const auto real = reinterpret_cast<Function>(dlsym(own_driver(), name));
    const Word slot =
        (library.l_addr + symbol.st_value - reinterpret_cast<Word>(warpdog_jumps)) / sizeof *warpdog_jumps;
    warpdog_targets[slot] = real != nullptr ? hooked(name, real) : static_cast<Function>(missing);
    if (real == nullptr) symbol.st_value = 0;
  }
  protect(symbols, PROT_READ);
  dlerror();
  keep_samplers_from_exit();
}

}  // namespace
}  // namespace warpdog::interposer
