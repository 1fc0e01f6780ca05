// The rules for machine code, on what nvcc makes of one kernel for several GPUs. Nothing is run.
#include <fmt/core.h>

#include "instrumentation/dump/core.hpp"
#include "instrumentation/sass/call_sites.hpp"
#include "instrumentation/sass/data_flow.hpp"
#include "instrumentation/sass/nvdisasm.hpp"
#include "instrumentation/sass/places.hpp"
#include "instrumentation/system/files.hpp"
#include "tests/system/recorded.hpp"

using namespace harness;
using namespace warpdog;

namespace {

constexpr Index flags_address = 0x7000'0000, lock_address = 0x7100'0000;

struct Handshakes {
  Handshakes(const std::string& chip, Index architecture, Index parameters_at) {
    const Scratch files;
    const Outcome compiled = run({find_toolkit_program("nvcc"), "-O2", "-lineinfo", "-cubin", "-arch=" + chip,
                                  dump_sources + "architectures.cu", "-o", files / "cubin"});
    REQUIRE_MESSAGE(compiled.code == 0, compiled);
    const std::string image = contents_of(files / "cubin");
    const sass::Function kernel = sass::functions_in(image).at(0);
    CHECK((sass::parameters_of(image, kernel) == std::vector<Interval>{{0, 8}, {8, 16}, {16, 20}}));
    flow = sass::ControlFlowGraph(
        std::get<sass::Listing>(sass::disassemble(sass::find_nvdisasm(), image, {kernel.symbol})));
    const auto bare =
        std::get<sass::Listing>(sass::disassemble_bytes(sass::find_nvdisasm(), image, architecture, {kernel}));
    REQUIRE(bare.size() == flow.size());
    for (std::size_t step = 0; step < bare.size(); ++step) CHECK(bare[step].target == flow[step].target);
    grid = {.blocks = {8, 1, 1},
            .threads = {128, 1, 1},
            .architecture = architecture,
            .parameters = {reinterpret_cast<const char*>(parameters.data()), sizeof parameters},
            .parameters_at = parameters_at};
  }

  // What these threads get to, by the comment on its line.
  [[nodiscard]] std::map<std::string, std::pair<sass::Access, std::size_t>> reached(Index block,
                                                                                    Interval threads) const {
    sass::DataFlow data(flow, 0, grid.blocks, grid.threads, [&](Index bank, Index offset) {
      const auto known = bank == 0 ? dump::constant_at(grid, offset) : std::nullopt;
      return known ? sass::Value::exactly(*known) : sass::Value{};
    });
    std::map<std::string, std::pair<sass::Access, std::size_t>> found;
    for (const auto& [path, access] : data.run({block, block + 1}, threads).value_or(sass::Accesses())) {
      const std::string line = recorded_line_at(flow[path.back()].frames.back());
      found[line.substr(line.rfind("// ") + 3)] = {access, path.back()};
    }
    return found;
  }

  std::array<Index, 5> parameters = {flags_address, 0x7f00, lock_address, 0x7f00, 100};
  sass::ControlFlowGraph flow{{}};
  dump::Grid grid;
};

template <class Map>
std::string keys_of(const Map& map) {
  std::string keys;
  for (const auto& [key, value] : map) keys += key + ";";
  return keys;
}

}  // namespace

TEST_CASE("architectures: roles, polls and signals are found in code for Ampere, Hopper and Blackwell") {
  if (!is_installed(find_toolkit_program("nvcc"), "install the CUDA Toolkit") ||
      !is_installed(sass::find_nvdisasm(), "install the CUDA Toolkit, or conda-forge's cuda-nvdisasm"))
    return;
  if (!has(run({find_toolkit_program("nvcc"), "--list-gpu-code"}).out, "sm_120"))
    return skip("an nvcc for Blackwell", "install CUDA 12.8 or later");
  for (const auto& [chip, architecture, parameters_at] :
       {std::tuple("sm_80", 80, 0x160), {"sm_90a", 90, 0x210}, {"sm_100a", 100, 0x380}, {"sm_120", 120, 0x380}}) {
    const std::string name = chip;
    INFO(name);
    const Handshakes code(name, architecture, parameters_at);
    auto first = code.reached(5, {0, 1}), producer = code.reached(5, {32, 33}), consumer = code.reached(5, {100, 101});
    REQUIRE(keys_of(first) == "locks;polls;raises;unlocks;");
    REQUIRE(keys_of(producer) == "awaits empty;fills;");
    REQUIRE(keys_of(consumer) == "awaits full;empties;");
    CHECK(keys_of(code.reached(0, {0, 32})) == "locks;raises;unlocks;");

    // Ampere polls the upper half of an mbarrier.
    const auto array_of = [](const auto& access) {
      return std::pair(access.first.address.first / 8, access.first.address.stride);
    };
    CHECK(array_of(producer["fills"]) == array_of(consumer["awaits full"]));
    CHECK(array_of(consumer["empties"]) == array_of(producer["awaits empty"]));
    CHECK(array_of(consumer["empties"]).first == array_of(producer["fills"]).first + 3);
    CHECK(first["polls"].first.address.exact() == flags_address + 4 * 4);
    CHECK(first["raises"].first.address.exact() == flags_address + 5 * 4);
    CHECK(first["raises"].first.values.at(0).exact() == 7U);
    CHECK(first["unlocks"].first.address.exact() == lock_address);

    for (const std::size_t step : {first["polls"].second, first["locks"].second, producer["awaits empty"].second,
                                   consumer["awaits full"].second}) {
      const sass::Place place = place_of(code.flow, step);
      CHECK((place.poll && place.poll->is_left_only_by_a_write));
      CHECK(users_call(code.flow, code.flow[step].frames) == code.flow[step].frames.back());
    }
    CHECK(place_of(code.flow, first["polls"].second).poll.value_or(sass::Poll{}).ends_when == Comparison::at_least);
    CHECK(place_of(code.flow, first["locks"].second).poll.value_or(sass::Poll{}).ends_when == Comparison::equal);
  }
}
