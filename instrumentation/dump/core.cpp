#include "instrumentation/dump/core.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include <warpdog/detail/descriptor.hpp>
#include <warpdog/layout/names.hpp>

#include "instrumentation/dump/tables.hpp"
#include "instrumentation/sass/elf.hpp"

namespace warpdog::dump {
namespace {

using Type = SectionType;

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
    const sass::ElfHandle elf = sass::open_elf(file);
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

// More rows than a table of that kind can have.
constexpr std::size_t many = 1 << 20, most_devices = 4096, most_sms = 4096, most_per_sm = 64, most_frames = 4096;

bool has_size(Extent extent, Address limit) {
  constexpr Index side_limit = 65'536;  // of y and z
  return extent.y < side_limit && extent.z < side_limit && Address{extent.x} * extent.y * extent.z - 1 < limit;
}

Grid read_grid(const Sections& sections, const Row& device, const Row& row) {
  Grid grid{.id = row.u64(grid_row::id),
            .blocks = row.extent(grid_row::blocks),
            .threads = row.extent(grid_row::threads),
            .cluster_size = std::max(row.extent(grid_row::cluster).size(), 1U),
            .registers = row.u32(grid_row::registers),
            .architecture = device.u32(device_row::major) * 10 + device.u32(device_row::minor),
            .entry = row.u64(grid_row::entry),
            .parameters = sections.bytes(Type::parameters, row),
            .parameters_at = row.u32(grid_row::parameters_at)};
  for (const Row& bank : sections.rows(Type::banks, row, many))
    if (bank.u32(bank_row::number) == 0) grid.constants = sections.memory(bank.u64(bank_row::address));
  correct_size(grid);
  for (const Row& context : sections.rows(Type::contexts, device, many)) {
    if (context.u64(context_row::id) != row.u64(grid_row::context)) continue;
    grid.shared_window = context.u64(context_row::shared_window);
    for (const Row& module : sections.rows(Type::modules, context, many))
      if (module.u64(module_row::handle) == row.u64(grid_row::module)) grid.image = sections.bytes(Type::image, module);
  }
  return grid;
}

Warp read_warp(const Sections& sections, const Row& row, const Grid& grid) {
  Warp warp{.uniform_registers = sections.bytes(Type::uniform_registers, row),
            .uniform_predicates = sections.bytes(Type::uniform_predicates, row)};
  if (row.u32(warp_row::has_error_pc) != 0) warp.error_pc = row.u64(warp_row::error_pc);
  for (const Row& lane : sections.rows(Type::lanes, row, warp_size)) {
    const Index thread = linear(lane.extent(lane_row::thread), grid.threads);
    warp.index = thread / warp_size;
    warp.lanes.push_back({lane.u64(lane_row::pc), thread % warp_size, lane.u32(lane_row::exception),
                          waits_for_its_warp(lane.u32(lane_row::convergence_state)),
                          sections.bytes(Type::registers, lane), sections.bytes(Type::predicates, lane)});
    for (const Row& frame : sections.rows(Type::backtrace, lane, most_frames))
      warp.lanes.back().returns.push_back(frame.u64(frame_row::return_address));
  }
  return warp;
}

Gpu read_gpu(const Sections& sections, const Row& device, const std::vector<Launch>& logged) {
  Gpu gpu{sections.string(device.u64(device_row::name)), device.u32(device_row::sms),
          device.u32(device_row::warps_per_sm), device.u32(device_row::major), device.u32(device_row::minor)};
  std::map<Address, Row> launches;
  for (const Row& row : sections.rows(Type::grids, device, many)) launches[row.u64(grid_row::id)] = row;
  std::map<Address, Grid> grids;
  for (const Row& sm : sections.rows(Type::sms, device, most_sms)) {
    if (sm.u32(sm_row::exception) != 0 && !gpu.fault)
      gpu.fault = {sm.u32(sm_row::exception),
                   sm.u32(sm_row::has_error_pc) != 0 ? std::optional(sm.u64(sm_row::error_pc)) : std::nullopt};
    for (const Row& row : sections.rows(Type::blocks, sm, most_per_sm)) {
      const Address id = row.u64(block_row::grid);
      require(launches.contains(id), "it has a block of no launch");
      if (!grids.contains(id)) grids[id] = read_grid(sections, device, launches[id]);
      Grid& grid = grids[id];
      const Extent cluster = row.extent(block_row::cluster);
      Block block{row.extent(block_row::index),      0,  sm.number,
                  {cluster.x, cluster.y, cluster.z}, {}, sections.bytes(Type::shared, row)};
      for (const Row& warp : sections.rows(Type::warps, row, most_per_sm)) {
        grid.shared_bytes =
            std::max({grid.shared_bytes, warp.u32(warp_row::shared_bytes), static_cast<Index>(block.shared.size())});
        if (Warp read = read_warp(sections, warp, grid); !read.lanes.empty()) block.warps.push_back(std::move(read));
      }
      if (!block.warps.empty()) grid.resident.push_back(std::move(block));
    }
  }
  for (auto& [id, grid] : grids) {
    number_blocks(grid, logged);
    if (!grid.resident.empty()) gpu.grids.push_back(std::move(grid));
  }
  return gpu;
}

}  // namespace

Index linear(Extent at, Extent shape) {
  require(at.x < shape.x && at.y < shape.y && at.z < shape.z, "it has a block or thread outside its launch");
  return at.x + shape.x * (at.y + shape.y * at.z);
}

void correct_size(Grid& grid) {
  if (const Row constants{0, 0, grid.constants}; constants.extent(constant_bank::threads) == grid.threads)
    grid.blocks = constants.extent(constant_bank::blocks);
  require(has_size(grid.blocks, index_limit - 1) && has_size(grid.threads, most_threads_in_a_block),
          "it has a launch of an impossible size");
}

// Without the constants, a cooperative launch is as large as the launch log says, or at least as its blocks show.
void number_blocks(Grid& grid, const std::vector<Launch>& logged) {
  if (grid.constants.empty() && grid.blocks.size() == 1) {
    for (const Block& block : grid.resident)
      grid.blocks = {std::max(grid.blocks.x, block.at.x + 1), std::max(grid.blocks.y, block.at.y + 1),
                     std::max(grid.blocks.z, block.at.z + 1)};
    const auto functions = logged.empty() ? std::vector<sass::Function>() : sass::functions_in(grid.image);
    const sass::Function* entry = function_at(functions, grid.entry);
    const auto is_it = [&](const Launch& launch) {
      return entry != nullptr && launch.name == layout::demangled(entry->name) && launch.block == grid.threads &&
             launch.grid.x >= grid.blocks.x && launch.grid.y >= grid.blocks.y && launch.grid.z >= grid.blocks.z;
    };
    if (std::ranges::count_if(logged, is_it) == 1)
      grid.blocks = std::ranges::find_if(logged, is_it)->grid;
    else
      grid.is_size_guessed = grid.blocks.size() != 1;
    require(has_size(grid.blocks, index_limit - 1), "it has a launch of an impossible size");
  }
  for (Block& block : grid.resident) block.index = linear(block.at, grid.blocks);
  std::ranges::sort(grid.resident, {}, &Block::index);
}

std::optional<Index> constant_at(const Grid& grid, Index offset) {
  if (const auto parameter = read<Index>(grid.parameters, Address{offset} - grid.parameters_at)) return parameter;
  constexpr Index blackwell = 100;
  const bool is_new = grid.architecture >= blackwell;
  for (const auto& [at, size] :
       {std::pair(is_new ? constant_bank::blackwell_threads : constant_bank::threads, grid.threads),
        std::pair(is_new ? constant_bank::blackwell_blocks : constant_bank::blocks, grid.blocks)})
    if (const std::array sides = {size.x, size.y, size.z}; offset - at < sizeof sides)
      return sides.at((offset - at) / sizeof(Index));
  return read<Index>(grid.constants, offset);
}

bool is_elf_file(const std::filesystem::path& path) {
  std::error_code missing;
  std::string magic(SELFMAG, '\0');
  return std::filesystem::is_regular_file(path, missing) && std::ifstream(path).read(magic.data(), SELFMAG) &&
         magic == ELFMAG;
}

Core read_core(const std::filesystem::path& path, const std::vector<Launch>& logged) {
  const detail::descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::size_t size = std::filesystem::file_size(path);
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapped == MAP_FAILED) throw std::system_error(errno, std::generic_category());
  Core core{{static_cast<const char*>(mapped), [mapped, size](const char* /*start*/) { munmap(mapped, size); }}};
  const Sections sections({core.file.get(), size});
  for (const Row& device : sections.rows(Type::devices, {}, most_devices))
    core.gpus.push_back(read_gpu(sections, device, logged));
  require(!core.gpus.empty(), "it names no GPU");
  return core;
}

}  // namespace warpdog::dump
