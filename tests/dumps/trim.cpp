// trim DUMP: blanks the driver's own code, and all memory that a diagnosis does not read, so that a dump can be kept.
#include <gelf.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#include "instrumentation/dump/core.hpp"
#include "instrumentation/dump/tables.hpp"

using namespace warpdog::dump;

namespace {

void trim(const char* path) {
  const Core core = read_core(path);
  std::vector<char> file(core.file.get(), core.file.get() + std::filesystem::file_size(path));
  std::vector<Bytes> needed;
  for (const Gpu& gpu : core.gpus)
    for (const Grid& grid : gpu.grids) needed.insert(needed.end(), {grid.image, grid.constants});

  Elf* elf = elf_memory(file.data(), file.size());
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr about;
    gelf_getshdr(section, &about);
    constexpr std::array memories_and_images = {SectionType::managed, SectionType::global, SectionType::local,
                                                SectionType::unrelocated_image, SectionType::image};
    const char* start = core.file.get() + about.sh_offset;
    const auto is_here = [&](Bytes part) { return part.data() >= start && part.data() < start + about.sh_size; };
    if (std::ranges::count(memories_and_images, static_cast<SectionType>(about.sh_type - SHT_LOUSER)) != 0 &&
        std::ranges::none_of(needed, is_here))
      std::fill_n(file.data() + about.sh_offset, about.sh_size, '\0');
  }
  elf_end(elf);
  std::ofstream(path, std::ios::binary) << std::string_view(file.data(), file.size());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::for_each(argv + 1, argv + argc, trim);
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
