// The machine code of the launches on a GPU. Listing it takes a while, so it is kept from one sample to the next.
#pragma once

#include "instrumentation/dump/core.hpp"
#include "instrumentation/model/gap.hpp"
#include "instrumentation/sass/places.hpp"

namespace warpdog::dump {

struct SignalSearch;

struct Program {
  // Null where the code is not listed.
  [[nodiscard]] const sass::Place* place_at(Address pc) const;
  // The same for all of a poll's loop, and otherwise `pc` itself.
  [[nodiscard]] Address resting_place(Address pc) const;

  std::vector<sass::Function> functions;
  std::vector<sass::Variable> variables;
  std::vector<Interval> parameters;
  std::set<std::size_t> symbols;  // of the functions that have been asked for
  sass::ControlFlowGraph flow{{}};
  bool is_listed = false;
  bool is_from_bytes = false;  // since nvdisasm has refused the image
  std::optional<Gap> gap;
  mutable std::map<Address, sass::Place> places;
  mutable std::shared_ptr<const SignalSearch> last_search;  // the next sample of a stall needs the same
};

class Programs {
 public:
  // An empty `nvdisasm` is looked for, also among the Python packages of the process.
  explicit Programs(std::string nvdisasm, pid_t process = 0) : nvdisasm_(std::move(nvdisasm)), process_(process) {}

  // With the functions that the grid's threads are in, will return to or may call. The result lives until the next
  // call.
  const Program& read(const Grid& grid);
  // As it was last read, and so at once. Null if it never was.
  [[nodiscard]] const Program* find(const Grid& grid) const;
  void keep_only(const std::vector<Gpu>& gpus);

 private:
  // False if it cannot be listed.
  bool list(const Grid& grid, Program& program) const;

  std::string nvdisasm_;
  pid_t process_;
  std::map<std::pair<std::uint64_t, Address>, Program> by_grid_;
};

}  // namespace warpdog::dump
