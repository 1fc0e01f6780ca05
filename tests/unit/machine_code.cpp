// What places in machine code mean.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include "instrumentation/sass/places.hpp"

using namespace warpdog::sass;
using warpdog::Address;

namespace {

// A line is an instruction, a label, or the number of a source line.
ControlFlowGraph flow_of(std::initializer_list<std::string> lines) {
  std::string text;
  Address address = 0;
  for (const std::string& line : lines) {
    if (line.ends_with(':'))
      text += line + "\n";
    else if (std::isdigit(line.front()) != 0)
      text += fmt::format("//## File \"k.cu\", line {}\n", line);
    else
      text += fmt::format("/*{:04x}*/ {} ;\n", std::exchange(address, address + instruction_size), line);
  }
  return ControlFlowGraph(parse_listing(text));
}

}  // namespace

TEST_CASE("machine code: a loop that was moved away has the line that jumps to it") {
  const ControlFlowGraph flow =
      flow_of({"7", "@!P0 BRA `(retry)", "back:", "8", "EXIT", "retry:", "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R0",
               "@!P0 BRA `(retry)", "BRA `(back)"});
  const Place place = place_of(flow, 3);
  CHECK(place.poll.has_value());
  CHECK(place.loop_test->frames.at(0).line == 7);
}

TEST_CASE("machine code: the value seen counts only until it is overwritten") {
  const ControlFlowGraph flow = flow_of({"again:", "LDG.E.STRONG.GPU R0, [R2.64]", "LOP3.LUT R0, R0, R5, RZ, 0x3c, !PT",
                                         "ISETP.NE.AND P0, PT, R0, RZ, PT", "@P0 BRA `(again)", "EXIT"});
  CHECK(place_of(flow, 1).poll.value().seen.has_value());
  CHECK_FALSE(place_of(flow, 2).poll.value().seen.has_value());
}

TEST_CASE("machine code: a compare-and-swap that retries with what it found is no lock") {
  const ControlFlowGraph flow =
      flow_of({"again:", "MOV R4, R0", "FADD R5, R4, R6", "ATOMG.E.CAS.STRONG.GPU PT, R0, [R2], R4, R5",
               "ISETP.NE.AND P0, PT, R0, R4, PT", "@P0 BRA `(again)", "EXIT"});
  CHECK(place_of(flow, 3).loop_test != nullptr);
  CHECK_FALSE(place_of(flow, 3).poll.has_value());
}

TEST_CASE("machine code: a poll goes on through a jump table, which ends with its function") {
  const ControlFlowGraph flow = flow_of({"again:", "LDC R4, c[0x2][R6]", "BRX R4 -0x20", "NANOSLEEP 0xa", "BRA `(test)",
                                         "spin:", "IADD3 R7, R7, 0x1, RZ", "@P1 BRA `(spin)",
                                         "test:", "LDG.E.STRONG.GPU R0, [R2.64]", "ISETP.NE.AND P0, PT, R0, RZ, PT",
                                         "@P0 BRA `(again)", "EXIT", "end:", "BRA `(end)", "NOP", "BRA `(test)"});
  for (std::size_t step = 0; step <= 8; ++step) {
    INFO(step);
    CHECK(place_of(flow, step).poll.has_value());
  }
  CHECK(flow.loops_around(11).empty());
}
