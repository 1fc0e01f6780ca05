#include "instrumentation/dump/core.hpp"

#include <gelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include <warpdog/detail/descriptor.hpp>

#include <sys/mman.h>

namespace warpdog::dump {
namespace {

// Section types above SHT_LOUSER, and the offsets of fields below, are those of cuda-gdb's cudacoredump.h.
enum class Type : Index {
  global = 2,
  shared = 4,
  registers = 5,
  image = 7,
  backtrace = 8,
  devices = 9,
  contexts = 10,
  sms = 11,
  grids = 12,
  blocks = 13,
  warps = 14,
  lanes = 15,
  modules = 16,
  predicates = 17,
  parameters = 18,
  uniform_registers = 19,
  uniform_predicates = 20,
  banks = 21,
};

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

// libelf only reads it.
ElfHandle open_elf(Bytes bytes) {
  elf_version(EV_CURRENT);
  return {elf_memory(const_cast<char*>(bytes.data()), bytes.size()), &elf_end};
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

// A row of a table. The tables below it name it by its section and its number.
struct Row {
  Index section = 0, number = 0;
  Bytes bytes;

  [[nodiscard]] Index u32(std::size_t offset) const { return read<Index>(bytes, offset).value_or(0); }
  [[nodiscard]] Address u64(std::size_t offset) const { return read<Address>(bytes, offset).value_or(0); }
  [[nodiscard]] Extent extent(std::size_t offset) const { return {u32(offset), u32(offset + 4), u32(offset + 8)}; }
};

class Sections {
 public:
  explicit Sections(Bytes file) {
    const ElfHandle elf = open_elf(file);
    GElf_Ehdr header;
    require(gelf_getehdr(elf.get(), &header) != nullptr, "its ELF header is cut off or damaged");
    require(header.e_machine == EM_CUDA && header.e_type == ET_CORE, "it is an ELF file of another kind");
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
      GElf_Shdr about;
      require(gelf_getshdr(section, &about) != nullptr, "its list of sections is damaged");
      if (about.sh_type != SHT_STRTAB && about.sh_type <= SHT_LOUSER) continue;
      require(about.sh_offset <= file.size() && about.sh_size <= file.size() - about.sh_offset, "it is cut off");
      const Bytes bytes = file.subspan(about.sh_offset, about.sh_size);
      const auto type = static_cast<Type>(about.sh_type - SHT_LOUSER);
      if (about.sh_type == SHT_STRTAB && elf_ndxscn(section) != names_index(elf.get())) strings_ = bytes;
      if (type == Type::global) memory_[about.sh_addr] = bytes;
      all_.push_back({{static_cast<Index>(type), about.sh_link, about.sh_info},
                      static_cast<Index>(elf_ndxscn(section)),
                      static_cast<Index>(about.sh_entsize),
                      bytes});
    }
    require(!all_.empty(), "it is cut off");
    std::ranges::sort(all_, {}, &Section::key);
  }

  [[nodiscard]] Bytes bytes(Type type, const Row& parent) const {
    const Section* section = find(type, parent);
    return section != nullptr ? section->bytes : Bytes();
  }

  [[nodiscard]] std::vector<Row> rows(Type type, const Row& parent, std::size_t most) const {
    const Section* table = find(type, parent);
    if (table == nullptr || table->bytes.empty()) return {};
    require(table->row_size >= 8 && table->bytes.size() / table->row_size <= most, "one of its tables is damaged");
    std::vector<Row> found(table->bytes.size() / table->row_size);
    for (Index i = 0; i < found.size(); ++i)
      found[i] = {table->index, i, table->bytes.subspan(std::size_t{i} * table->row_size, table->row_size)};
    return found;
  }

  [[nodiscard]] Bytes memory(Address address) const {
    auto after = memory_.upper_bound(address);
    if (after == memory_.begin()) return {};
    const auto& [start, contents] = *--after;
    return contents.subspan(std::min<Address>(address - start, contents.size()));
  }

  [[nodiscard]] std::string string(Address offset) const {
    const Bytes rest = strings_.subspan(std::min<Address>(offset, strings_.size()));
    return {rest.begin(), std::ranges::find(rest, '\0')};
  }

 private:
  struct Section {
    std::array<Index, 3> key;
    Index index, row_size;
    Bytes bytes;
  };

  static std::size_t names_index(Elf* elf) {
    std::size_t index = 0;
    return elf_getshdrstrndx(elf, &index) == 0 ? index : 0;
  }

  [[nodiscard]] const Section* find(Type type, const Row& parent) const {
    const std::array key{static_cast<Index>(type), parent.section, parent.number};
    const auto found = std::ranges::lower_bound(all_, key, {}, &Section::key);
    return found != all_.end() && found->key == key ? &*found : nullptr;
  }

  std::vector<Section> all_;
  std::map<Address, Bytes> memory_;
  Bytes strings_;
};

constexpr std::size_t many = 1 << 20;

bool has_size(Extent extent, Address limit) {
  return extent.y < 65536 && extent.z < 65536 && Address{extent.x} * extent.y * extent.z - 1 < limit;
}

Index linear(Extent at, Extent shape) {
  require(at.x < shape.x && at.y < shape.y && at.z < shape.z, "it has a block or thread outside its launch");
  return at.x + shape.x * (at.y + shape.y * at.z);
}

Grid read_grid(const Sections& sections, const Row& device, const Row& row) {
  Grid grid{.blocks = row.extent(72),
            .threads = row.extent(84),
            .cluster_size = std::max(row.extent(104).size(), 1U),
            .registers = row.u32(68),
            .entry = row.u64(24),
            .parameters = sections.bytes(Type::parameters, row),
            .parameters_at = row.u32(48)};
  for (const Row& bank : sections.rows(Type::banks, row, many))
    if (bank.u32(12) == 0) grid.constants = sections.memory(bank.u64(0));
  // The table gives a cooperative launch one block. The kernel's own constants know better.
  if (const Row constants{0, 0, grid.constants}; constants.extent(0) == grid.threads)
    grid.blocks = constants.extent(12);
  require(has_size(grid.blocks, index_limit - 1) && has_size(grid.threads, 1024),
          "it has a launch of an impossible size");
  for (const Row& context : sections.rows(Type::contexts, device, many)) {
    if (context.u64(0) != row.u64(8)) continue;
    grid.shared_window = context.u64(8);
    for (const Row& module : sections.rows(Type::modules, context, many))
      if (module.u64(0) == row.u64(32)) grid.image = sections.bytes(Type::image, module);
  }
  return grid;
}

Warp read_warp(const Sections& sections, const Row& row, const Grid& grid) {
  constexpr Index first_blocked_state = 6, last_state = 64;
  Warp warp{.uniform_registers = sections.bytes(Type::uniform_registers, row),
            .uniform_predicates = sections.bytes(Type::uniform_predicates, row)};
  if (row.u32(24) != 0) warp.error_pc = row.u64(0);
  for (const Row& lane : sections.rows(Type::lanes, row, warp_size)) {
    const Index thread = linear(lane.extent(20), grid.threads), state = lane.u32(48);
    warp.index = thread / warp_size;
    warp.lanes.push_back({lane.u64(0), thread % warp_size, lane.u32(32),
                          state >= first_blocked_state && state < last_state, sections.bytes(Type::registers, lane),
                          sections.bytes(Type::predicates, lane)});
    for (const Row& frame : sections.rows(Type::backtrace, lane, 4096))
      warp.lanes.back().returns.push_back(frame.u64(8));
  }
  return warp;
}

// Without the constants, a cooperative launch is as large as the launch log says, or at least as its blocks show.
void number_blocks(Grid& grid, const Kernel& launch) {
  if (grid.constants.empty() && grid.blocks.size() == 1) {
    for (const Block& block : grid.resident)
      grid.blocks = {std::max(grid.blocks.x, block.at.x + 1), std::max(grid.blocks.y, block.at.y + 1),
                     std::max(grid.blocks.z, block.at.z + 1)};
    if (launch.block == grid.threads && launch.grid.x >= grid.blocks.x && launch.grid.y >= grid.blocks.y &&
        launch.grid.z >= grid.blocks.z)
      grid.blocks = launch.grid;
    require(has_size(grid.blocks, index_limit - 1), "it has a launch of an impossible size");
  }
  for (Block& block : grid.resident) block.index = linear(block.at, grid.blocks);
  std::ranges::sort(grid.resident, {}, &Block::index);
}

Gpu read_gpu(const Sections& sections, const Row& device, const Kernel& launch) {
  Gpu gpu{sections.string(device.u64(0)), device.u32(36), device.u32(40), device.u32(56), device.u32(60)};
  std::map<Address, Row> launches;
  for (const Row& row : sections.rows(Type::grids, device, many)) launches[row.u64(0)] = row;
  std::map<Address, Grid> grids;
  for (const Row& sm : sections.rows(Type::sms, device, 4096)) {
    for (const Row& row : sections.rows(Type::blocks, sm, 64)) {
      const Address id = row.u64(0);
      require(launches.contains(id), "it has a block of no launch");
      if (!grids.contains(id)) grids[id] = read_grid(sections, device, launches[id]);
      Grid& grid = grids[id];
      Block block{
          row.extent(8), 0, sm.number, {row.u32(24), row.u32(28), row.u32(32)}, {}, sections.bytes(Type::shared, row)};
      for (const Row& warp : sections.rows(Type::warps, row, 64)) {
        grid.shared_bytes = std::max({grid.shared_bytes, warp.u32(40), static_cast<Index>(block.shared.size())});
        if (Warp read = read_warp(sections, warp, grid); !read.lanes.empty()) block.warps.push_back(std::move(read));
      }
      if (!block.warps.empty()) grid.resident.push_back(std::move(block));
    }
  }
  for (auto& [id, grid] : grids) {
    number_blocks(grid, launch);
    if (!grid.resident.empty()) gpu.grids.push_back(std::move(grid));
  }
  return gpu;
}

}  // namespace

bool is_elf_file(const std::filesystem::path& path) {
  std::error_code missing;
  std::string magic(SELFMAG, '\0');
  return std::filesystem::is_regular_file(path, missing) && std::ifstream(path).read(magic.data(), SELFMAG) &&
         magic == ELFMAG;
}

Core read_core(const std::filesystem::path& path, const Kernel& launch) {
  const detail::descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::size_t size = std::filesystem::file_size(path);
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapped == MAP_FAILED) throw std::system_error(errno, std::generic_category());
  Core core{{static_cast<const char*>(mapped), [mapped, size](const char* /*start*/) { munmap(mapped, size); }}};
  const Sections sections({core.file.get(), size});
  for (const Row& device : sections.rows(Type::devices, {}, 4096))
    core.gpus.push_back(read_gpu(sections, device, launch));
  require(!core.gpus.empty(), "it names no GPU");
  return core;
}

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

}  // namespace warpdog::dump
