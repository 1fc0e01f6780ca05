#include "instrumentation/sass/image.hpp"

#include "instrumentation/sass/elf.hpp"

namespace warpdog::sass {

namespace {

class Sections {
 public:
  explicit Sections(Bytes image) : image_(image) {
    // An image may lie at any offset, and libelf wants it aligned.
    if (reinterpret_cast<std::uintptr_t>(image.data()) % alignof(GElf_Xword) != 0)
      copy_.assign(image.begin(), image.end());
    elf_ = open_elf(copy_.empty() ? image : copy_);
  }

  template <class Visit>
  void for_each(Visit visit) const {
    GElf_Shdr about;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;)
      if (gelf_getshdr(section, &about) != nullptr) visit(section, about);
  }

  template <class Visit>
  void for_each_symbol(int type, Visit visit) const {
    for_each([&](Elf_Scn* section, const GElf_Shdr& about) {
      Elf_Data* symbols = about.sh_type == SHT_SYMTAB ? elf_getdata(section, nullptr) : nullptr;
      GElf_Sym symbol;
      for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i)
        if (const char* name = elf_strptr(elf_.get(), about.sh_link, symbol.st_name);
            name != nullptr && GELF_ST_TYPE(symbol.st_info) == type)
          visit(name, symbol, static_cast<std::size_t>(i));
    });
  }

  [[nodiscard]] Bytes part(Address offset, Address size) const {
    return offset <= image_.size() && size <= image_.size() - offset ? image_.subspan(offset, size) : Bytes();
  }

 private:
  Bytes image_;
  std::vector<char> copy_;
  ElfHandle elf_{nullptr, elf_end};
};

}  // namespace

std::vector<Function> functions_in(Bytes image) {
  std::vector<Function> functions;
  Sections(image).for_each_symbol(STT_FUNC, [&](const char* name, const GElf_Sym& symbol, std::size_t index) {
    functions.push_back({name, symbol.st_value, symbol.st_size, index, symbol.st_shndx});
  });
  return functions;
}

std::vector<Variable> variables_in(Bytes image) {
  std::vector<Variable> variables;
  Sections(image).for_each_symbol(STT_OBJECT, [&](const char* name, const GElf_Sym& symbol, std::size_t /*index*/) {
    // The others are offsets in shared memory or a constant bank.
    if (symbol.st_value > ~Index{0}) variables.push_back({name, symbol.st_value, symbol.st_size});
  });
  return variables;
}

Bytes code_of(Bytes image, const Function& function) {
  const Sections sections(image);
  Bytes code;
  sections.for_each([&](Elf_Scn* section, const GElf_Shdr& about) {
    if (elf_ndxscn(section) == function.section)
      code = sections.part(about.sh_offset + (function.start - about.sh_addr), function.size);
  });
  return code;
}

// From the kernel's attributes, which `cuobjdump -elf` lists as EIATTR_KPARAM_INFO.
std::vector<Interval> parameters_of(Bytes image, const Function& kernel) {
  struct Attribute {
    std::uint8_t format, kind;
    std::uint16_t size;
  };
  struct Parameter {
    std::uint32_t unused;
    std::uint16_t ordinal, offset;
    std::uint32_t flags : 18, size : 14;
  };
  constexpr std::uint8_t sized = 4, parameter_info = 0x17;
  const Sections sections(image);
  std::vector<Interval> parameters;
  sections.for_each([&](Elf_Scn* /*section*/, const GElf_Shdr& about) {
    if (about.sh_type != SHT_LOPROC || about.sh_info != kernel.section) return;
    const Bytes attributes = sections.part(about.sh_offset, about.sh_size);
    for (std::size_t at = 0; const auto attribute = read<Attribute>(attributes, at);) {
      at += sizeof(Attribute);
      if (attribute->format != sized) continue;
      if (const auto parameter = read<Parameter>(attributes, at); parameter && attribute->kind == parameter_info)
        parameters.emplace_back(parameter->offset, parameter->offset + parameter->size);
      at += attribute->size;
    }
  });
  std::ranges::sort(parameters, {}, &Interval::lower);
  return parameters;
}

const Function* function_at(const std::vector<Function>& functions, Address address) {
  const Function* found = nullptr;
  for (const Function& function : functions)
    if (address - function.start < function.size && (found == nullptr || function.size > found->size))
      found = &function;
  return found;
}

}  // namespace warpdog::sass
