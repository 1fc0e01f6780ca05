#include "instrumentation/sass/image.hpp"

#include "instrumentation/sass/elf.hpp"

namespace warpdog::sass {

std::vector<Function> functions_in(Bytes image) {
  // An image may lie at any offset, and libelf wants it aligned.
  const std::vector<char> aligned(image.begin(), image.end());
  const ElfHandle elf = open_elf(aligned);
  std::vector<Function> functions;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr about;
    if (gelf_getshdr(section, &about) == nullptr || about.sh_type != SHT_SYMTAB) continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i)
      if (const char* name = elf_strptr(elf.get(), about.sh_link, symbol.st_name);
          name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
        functions.push_back({name, symbol.st_value, symbol.st_size, static_cast<std::size_t>(i)});
  }
  return functions;
}

const Function* function_at(const std::vector<Function>& functions, Address address) {
  const Function* found = nullptr;
  for (const Function& function : functions)
    if (address - function.start < function.size && (found == nullptr || function.size > found->size))
      found = &function;
  return found;
}

}  // namespace warpdog::sass
