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

TEST_CASE("machine code: a poll knows what ends it, unless it has two tests") {
  const auto poll_in = [](const ControlFlowGraph& flow) { return place_of(flow, 1).poll.value_or(Poll{}); };
  const Poll lock = poll_in(flow_of({"again:", "ATOMG.E.CAS.STRONG.GPU PT, R0, [R2], R4, R5",
                                     "ISETP.NE.AND P0, PT, R0, 0x1, PT", "@!P0 BRA `(again)", "EXIT"}));
  CHECK(lock.wanted.value_or(Operand{}).text == "R4");
  CHECK(lock.ends_when == warpdog::Comparison::equal);
  const Poll with_abort =
      poll_in(flow_of({"again:", "LDG.E.STRONG.GPU R0, [R2.64]", "ISETP.GE.AND P0, PT, R0, RZ, PT", "@!P0 EXIT",
                       "ISETP.NE.AND P0, PT, R0, 0x1, PT", "@P0 BRA `(again)", "EXIT"}));
  CHECK((with_abort.probe != nullptr && !with_abort.ends_when));
}

TEST_CASE("machine code: a flag that calls a poll off is not what it waits for") {
  const ControlFlowGraph flow = flow_of(
      {"again:", "IADD3 R7, R7, 0x1, RZ", "ISETP.NE.AND P1, PT, R7, 0x2710, PT", "@P1 BRA `(look)",
       "LDG.E.STRONG.SYS R8, [R10.64]", "ISETP.NE.AND P2, PT, R8, RZ, PT", "@P2 EXIT",
       "look:", "LDG.E.STRONG.SYS R0, [R2.64]", "ISETP.GE.AND P0, PT, R0, R4, PT", "@!P0 BRA `(again)", "EXIT"});
  const Poll poll = place_of(flow, 7).poll.value_or(Poll{});
  CHECK(poll.probe == &flow[6]);
  CHECK((poll.has_other_words && !poll.is_left_only_by_a_write));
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

TEST_CASE("machine code: a poll with any other way out proves nothing") {
  const auto is_endless = [](const std::string& first, const std::string& second, const std::string& third = "NOP") {
    const ControlFlowGraph flow = flow_of({"again:", "LDG.E.STRONG.GPU R0, [R2.64]", first, "inner:", second, third,
                                           "ISETP.NE.AND P0, PT, R0, R9, PT", "@P0 BRA `(again)", "EXIT"});
    return place_of(flow, 0).poll.value().is_left_only_by_a_write;
  };
  CHECK(is_endless("NOP", "NOP"));
  CHECK(is_endless("IADD3 R4, R4, 0x1, RZ", "NANOSLEEP R4"));
  CHECK(is_endless("SHFL.IDX PT, R0, R0, R5, 0x1f", "CCTL.IVALL"));
  const std::string test = "ISETP.GT.AND P1, PT, R4, R5, PT";
  for (const char* value :
       {"IADD3 R4, R4, 0x1, RZ", "CS2R R4, SR_CLOCKLO", "LDG.E.STRONG.SYS R4, [R6.64]", "LDG.E R4, [R6.64]"})
    for (const char* way_out : {"@P1 EXIT", "@P1 BPT.TRAP 0x1", "@P1 IADD3 R9, R0, RZ, RZ"}) {
      INFO(value, way_out);
      CHECK_FALSE(is_endless(value, test, way_out));
    }
  CHECK_FALSE(is_endless("STG.E [R6.64], R4", "NOP"));
  CHECK_FALSE(is_endless("ATOMG.E.ADD.STRONG.GPU PT, R4, [R2.64], R5", "NOP"));
  CHECK_FALSE(is_endless("NOP", "IADD3 R4, P1, R4, 0x1, RZ", "@P1 BRA `(inner)"));
}

TEST_CASE("machine code: a barrier does not hold a thread that waits for a kernel, or goes round by the clock") {
  CHECK(place_of(flow_of({"BAR.SYNC 0x0", "ACQBULK", "EXIT"}), 1).awaits_earlier_kernel);
  const auto in_loop_on = [](const std::string& value) {
    const Place place = place_of(flow_of({"again:", "BAR.SYNC 0x1", value, "STG.E [R6.64], R4",
                                          "ISETP.GT.AND P1, PT, R4, R5, PT", "@P1 BRA `(again)", "EXIT"}),
                                 1);
    return place.in_timed_loop || place.in_probing_loop || (place.poll && !place.poll->is_left_only_by_a_write);
  };
  CHECK(in_loop_on("CS2R R4, SR_CLOCKLO"));
  CHECK(in_loop_on("LDG.E.STRONG.SYS R4, [R2.64]"));
  CHECK_FALSE(in_loop_on("IADD3 R4, R4, 0x1, RZ"));
}

TEST_CASE("machine code: notes on scheduling are no operands") {
  const ControlFlowGraph flow = flow_of({"again:", "LDG.E.STRONG.GPU R0, desc[UR4][R2.64+0x8] &req={0} &wr=0x2 ?trans6",
                                         "ISETP.NE.AND P0, PT, R0, R5, PT &req={2} ?WAIT13_END_GROUP",
                                         "@P0 BRA `(again) ?trans5", "EXIT ?trans5"});
  const Poll poll = place_of(flow, 1).poll.value();
  CHECK(poll.address.value().number == 8);
  CHECK(poll.wanted.value().text == "R5");
  CHECK(flow[2].sources.empty());
  CHECK(flow[3].sources.empty());
}
