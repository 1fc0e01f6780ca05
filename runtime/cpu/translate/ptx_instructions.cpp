#include "ptx_instructions.hpp"

#include <algorithm>
#include <functional>

namespace warpdog::cpu {
namespace {

using Names = std::initializer_list<std::string_view>;
using Table = std::map<std::string, std::string>;

struct Type {
  std::string name;  // in C++
  std::size_t bytes = 0;
  bool is_float = false;
};

const std::map<std::string, Type>& types() {
  static const std::map<std::string, Type> all = {
      {"pred", {"bool", 1}},      {"b8", {"unsigned char", 1}},   {"u8", {"unsigned char", 1}},
      {"s8", {"signed char", 1}}, {"b16", {"unsigned short", 2}}, {"u16", {"unsigned short", 2}},
      {"s16", {"short", 2}},      {"b32", {"unsigned", 4}},       {"u32", {"unsigned", 4}},
      {"s32", {"int", 4}},        {"b64", {"ptx::reg", 8}},       {"u64", {"ptx::reg", 8}},
      {"s64", {"long long", 8}},  {"f32", {"float", 4, true}},    {"f64", {"double", 8, true}}};
  return all;
}

std::string call(const std::string& function, const std::vector<std::string>& arguments = {}) {
  std::string list;
  for (const std::string& argument : arguments) list += (list.empty() ? "" : ", ") + argument;
  return function + "(" + list + ")";
}

std::string read_as(const std::string& type, const std::string& value) {
  return call("ptx::as<" + type + ">", {value});
}
std::string cast_to(const std::string& type, const std::string& value) {
  return call("static_cast<" + type + ">", {value});
}

// Each rule takes the modifiers that it understands. One that is left over may change the meaning, so it is an error.
class Instruction {
 public:
  Instruction(const PtxStatement& statement, const PtxOperands& registers, bool is_volatile)
      : statement_(statement), registers_(registers), modifiers_(statement.parts()), is_volatile_(is_volatile) {
    opcode_ = modifiers_.front();
    modifiers_.erase(modifiers_.begin());
  }

  std::string translate() {
    using Rule = std::string (Instruction::*)();
    static const std::map<std::string, Rule> rules = {{"mov", &Instruction::move},
                                                      {"selp", &Instruction::select},
                                                      {"setp", &Instruction::compare},
                                                      {"cvt", &Instruction::convert},
                                                      {"cvta", &Instruction::convert_address},
                                                      {"isspacep", &Instruction::test_space},
                                                      {"mapa", &Instruction::map_address},
                                                      {"getctarank", &Instruction::rank},
                                                      {"ld", &Instruction::load},
                                                      {"st", &Instruction::store},
                                                      {"atom", &Instruction::atomic},
                                                      {"red", &Instruction::atomic},
                                                      {"bar", &Instruction::barrier},
                                                      {"barrier", &Instruction::barrier},
                                                      {"mbarrier", &Instruction::mbarrier},
                                                      {"cp", &Instruction::copy},
                                                      {"elect", &Instruction::elect},
                                                      {"vote", &Instruction::vote},
                                                      {"shfl", &Instruction::shuffle},
                                                      {"activemask", &Instruction::active_mask},
                                                      {"nanosleep", &Instruction::sleep},
                                                      {"trap", &Instruction::trap},
                                                      {"fence", &Instruction::hint},
                                                      {"membar", &Instruction::hint},
                                                      {"prefetch", &Instruction::hint},
                                                      {"griddepcontrol", &Instruction::hint},
                                                      {"createpolicy", &Instruction::hint}};
    const auto rule = rules.find(opcode_);
    std::string code = std::invoke(rule != rules.end() ? rule->second : &Instruction::compute, this);
    if (!modifiers_.empty()) refuse();
    return code;
  }

 private:
  [[noreturn]] void refuse() const { throw UnknownPtx("the PTX instruction " + statement_.name); }

  // The first of these that it has, or nothing.
  std::string take(Names names) {
    const auto found = std::ranges::find_first_of(modifiers_, names);
    if (found == modifiers_.end()) return "";
    std::string name = *found;
    modifiers_.erase(found);
    return name;
  }

  bool has(std::string_view name) { return !take({name}).empty(); }

  template <class Value>
  const Value& take_from(const std::map<std::string, Value>& table) {
    const auto found = std::ranges::find_if(modifiers_, [&](const std::string& name) { return table.contains(name); });
    if (found == modifiers_.end()) refuse();
    const Value& value = table.at(*found);
    modifiers_.erase(found);
    return value;
  }

  Type take_type() { return take_from(types()); }

  // Every access is seen by all, and there are no caches. True if it had an order.
  bool take_order_and_hints() {
    std::erase_if(modifiers_,
                  [](const std::string& name) { return name.starts_with("L1::") || name.starts_with("L2::"); });
    take({"cta", "cluster", "gpu", "sys"});
    take({"weak", "mmio"});
    return !take({"volatile", "relaxed", "acquire", "release", "acq_rel"}).empty();
  }

  // True for shared memory, whose addresses are no pointers.
  bool take_space() { return take({"global", "shared", "shared::cta", "shared::cluster"}).starts_with("shared"); }

  [[nodiscard]] std::size_t count() const { return statement_.operands.size(); }
  [[nodiscard]] const std::string& operand(std::size_t i) const {
    if (i >= count()) refuse();
    return statement_.operands[i];
  }
  [[nodiscard]] std::string value(std::size_t i) const { return registers_.value(operand(i)); }
  [[nodiscard]] std::string value(std::size_t i, const Type& type) const { return typed(operand(i), type); }
  [[nodiscard]] std::string number(std::size_t i) const { return read_as("unsigned", value(i)); }
  [[nodiscard]] std::string amount(std::size_t i) const { return read_as("int", value(i)); }
  [[nodiscard]] std::string set(const std::string& result) const { return registers_.set(operand(0), result); }

  [[nodiscard]] std::string typed(const std::string& text, const Type& type) const {
    const bool is_decimal = type.is_float && text.find_first_not_of("-0123456789.e") == std::string::npos;
    return is_decimal ? cast_to(type.name, text) : read_as(type.name, registers_.value(text));
  }

  [[nodiscard]] std::string address(std::size_t i, bool is_shared, std::size_t bytes = 0) const {
    return is_shared ? call("cpu::shared_pointer", {number(i), std::to_string(bytes)}) : read_as("void*", value(i));
  }

  // For a destination such as d|p. The second may be left out.
  [[nodiscard]] std::string set_pair(const std::string& result, const std::string& first,
                                     const std::string& second) const {
    const std::vector<std::string> both = split_ptx(operand(0), '|');
    return "const auto warpdog_result = " + result + ";" + registers_.set(both[0], first) +
           (both.size() > 1 ? registers_.set(both[1], second) : "");
  }

  std::string move() {
    const Type type = take_type();
    const std::vector<std::string> to = PtxOperands::elements_of(operand(0)),
                                   from = PtxOperands::elements_of(operand(1));
    const std::size_t pieces = std::max(to.size(), from.size());
    if (pieces == 1) return set(value(1, type));
    if (pieces > type.bytes) refuse();
    const std::size_t bits = 8 * type.bytes / pieces;
    const std::string piece = types().at("b" + std::to_string(bits)).name;
    std::string code;
    for (std::size_t i = 0; i < pieces; ++i) {
      const std::string shift = std::to_string(i * bits);
      code += to.size() > 1 ? registers_.set(to[i], read_as(piece, "warpdog_whole >> " + shift))
                            : " | ptx::bits(" + read_as(piece, registers_.value(from[i])) + ") << " + shift;
    }
    return to.size() > 1 ? "const ptx::reg warpdog_whole = " + value(1) + ";" + code : set("0" + code);
  }

  std::string select() {
    const Type type = take_type();
    return set(value(3) + " != 0 ? " + value(1, type) + " : " + value(2, type));
  }

  std::string compare() {
    static const Table tests = {{"eq", "=="}, {"ne", "!="}, {"lt", "<"},  {"le", "<="}, {"gt", ">"},
                                {"ge", ">="}, {"lo", "<"},  {"ls", "<="}, {"hi", ">"},  {"hs", ">="}};
    static const Table joins = {{"and", " & "}, {"or", " | "}, {"xor", " ^ "}};
    const std::string& test = take_from(tests);
    const std::string join = count() > 3 ? take_from(joins) + "(" + value(3) + " != 0)" : "";
    const Type type = take_type();
    const std::string a = value(1, type), b = value(2, type);
    return set_pair(type.is_float && test == "!=" ? call("__builtin_islessgreater", {a, b}) + " != 0" : a + test + b,
                    "warpdog_result" + join, "(!warpdog_result)" + join);
  }

  // Integers are extended to 64 bits first, so that no sum or product overflows a signed type.
  std::string compute() {
    static const Table operators = {{"add", "+"}, {"sub", "-"}, {"mul", "*"}, {"mad", "*"},
                                    {"and", "&"}, {"or", "|"},  {"xor", "^"}};
    static const Table functions = {
        {"min", "::std::min"}, {"max", "::std::max"}, {"shl", "ptx::shift_left"}, {"shr", "ptx::shift_right"}};
    const Type type = take_type();
    if (type.is_float) refuse();
    const auto wide = [&](std::size_t i) { return call("ptx::bits", {value(i, type)}); };
    if (opcode_ == "not") return set(type.name == "bool" ? value(1) + " == 0" : read_as(type.name, "~" + value(1)));
    if (opcode_ == "neg") return set(read_as(type.name, "0 - " + value(1)));
    if (opcode_ == "div" || opcode_ == "rem")
      return set(value(1, type) + (opcode_ == "div" ? " / " : " % ") + value(2, type));
    if (functions.contains(opcode_))
      return set(call(functions.at(opcode_), {value(1, type), opcode_.starts_with("sh") ? number(2) : value(2, type)}));
    if (!operators.contains(opcode_)) refuse();
    const std::string result = wide(1) + operators.at(opcode_) + wide(2) + (opcode_ == "mad" ? " + " + value(3) : "");
    return set(operators.at(opcode_) == "*" && take({"lo", "wide"}) == "wide" ? result : read_as(type.name, result));
  }

  std::string convert() {
    const Type to = take_type(), from = take_type();
    if (to.is_float || from.is_float) refuse();
    return set(cast_to(to.name, value(1, from)));
  }

  std::string convert_address() {
    const bool from_generic = has("to"), is_shared = take_space();
    take_type();
    if (!is_shared) return set(value(1));
    return set(from_generic ? call("cpu::shared_address", {address(1, false)}) : address(1, true));
  }

  std::string test_space() {
    static const Table tests = {{"global", "::__isGlobal"},
                                {"shared", "::__isShared"},
                                {"shared::cta", "::__isShared"},
                                {"shared::cluster", "::__isClusterShared"}};
    return set(call(take_from(tests), {address(1, false)}));
  }

  std::string map_address() {
    take_type();
    return set(take_space() ? call("cpu::address_in_rank", {number(1), number(2)})
                            : call("cpu::in_rank", {address(1, false), number(2)}));
  }

  std::string rank() {
    take_type();
    return set(take_space() ? call("cpu::rank_of_address", {number(1)}) : call("cpu::rank_of", {address(1, false)}));
  }

  // Declares warpdog_at, which points at the elements that a load or store moves.
  std::string point_at(std::size_t i, const Type& type, std::size_t elements, bool is_volatile) {
    take({"v2", "v4"});
    return std::string("typedef ") + (is_volatile ? "volatile " : "") + type.name +
           " __attribute__((may_alias)) warpdog_type; warpdog_type* const warpdog_at = " +
           cast_to("warpdog_type*", address(i, take_space(), type.bytes * elements)) + ";";
  }

  std::string load() {
    const bool is_ordered = take_order_and_hints(), is_constant = has("nc");
    take({"ca", "cg", "cs", "lu", "cv"});
    const std::vector<std::string> to = PtxOperands::elements_of(operand(0));
    std::string code = point_at(1, take_type(), to.size(), is_ordered || (is_volatile_ && !is_constant));
    for (std::size_t i = 0; i < to.size(); ++i) code += registers_.set(to[i], "warpdog_at[" + std::to_string(i) + "]");
    return code;
  }

  std::string store() {
    const bool is_ordered = take_order_and_hints();
    take({"wb", "cg", "cs", "wt"});
    const Type type = take_type();
    const std::vector<std::string> from = PtxOperands::elements_of(operand(1));
    if (has("async")) return store_async(type, from);
    std::string code = point_at(0, type, from.size(), is_ordered || is_volatile_);
    for (std::size_t i = 0; i < from.size(); ++i)
      code += "warpdog_at[" + std::to_string(i) + "] = " + typed(from[i], type) + ";";
    return code;
  }

  std::string store_async(const Type& type, const std::vector<std::string>& from) {
    take({"v2", "v4"});
    if (!has("mbarrier::complete_tx::bytes")) refuse();
    const bool is_shared = take_space();
    std::string code = "const " + type.name + " warpdog_values[] = {";
    for (const std::string& element : from) code += typed(element, type) + ",";
    return code + "};" +
           call("cpu::store_async",
                {address(0, is_shared), "warpdog_values", "sizeof warpdog_values", address(2, is_shared)}) +
           ";";
  }

  std::string atomic() {
    static const Table functions = {{"add", "::atomicAdd"}, {"inc", "::atomicInc"}, {"dec", "::atomicDec"},
                                    {"min", "::atomicMin"}, {"max", "::atomicMax"}, {"and", "::atomicAnd"},
                                    {"or", "::atomicOr"},   {"xor", "::atomicXor"}, {"exch", "::atomicExch"},
                                    {"cas", "::atomicCAS"}};
    take_order_and_hints();
    const std::string& function = take_from(functions);
    const Type type = take_type();
    const std::size_t at = opcode_ == "red" ? 0 : 1;
    std::vector arguments = {cast_to(type.name + "*", address(at, take_space(), type.bytes)), value(at + 1, type)};
    if (function == "::atomicCAS") arguments.push_back(value(at + 2, type));
    return registers_.set(at == 0 ? "_" : operand(0), call(function, arguments));
  }

  std::string barrier() {
    has("aligned");
    if (has("warp") && has("sync")) return call("::__syncwarp", {number(0)}) + ";";
    if (has("cluster")) {
      take_order_and_hints();
      static const Table steps = {{"arrive", "cpu::cluster_arrive();"}, {"wait", "cpu::cluster_wait();"}};
      return take_from(steps);
    }
    has("cta");
    const std::string action = take({"sync", "arrive", "red"});
    if (action.empty() || (action == "arrive" && count() < 2)) refuse();
    if (action != "red")
      return "cpu::sync_named({" + number(0) + ", " + (count() > 1 ? number(1) : "0") + ", false, " +
             (action == "sync" ? "true" : "false") + "});";
    static const Table results = {{"popc", "warpdog_votes.yes"},
                                  {"or", "warpdog_votes.yes != 0"},
                                  {"and", "warpdog_votes.yes == warpdog_votes.all"}};
    take_type();
    const std::string arrival =
        number(1) + ", " + (count() > 3 ? number(2) : "0") + ", " + value(count() - 1) + " != 0";
    return "const cpu::block_votes warpdog_votes = cpu::sync_named({" + arrival + "});" + set(take_from(results));
  }

  std::string mbarrier() {
    take_order_and_hints();
    has("b64");
    const bool is_shared = take_space();
    const auto update = [&](std::size_t at, const std::string& change) {
      return call("cpu::mbarrier_update", {address(at, is_shared), "{" + change + "}"});
    };
    if (const std::string arrival = take({"arrive", "arrive_drop"}); !arrival.empty()) {
      const bool has_bytes = take({"expect_tx", "noComplete"}) == "expect_tx";
      const std::string arrivals = count() > 2 && !has_bytes ? amount(2) : "1";
      return set(
          update(1, arrivals + ", " + (arrival == "arrive" ? "0" : arrivals) + ", " + (has_bytes ? amount(2) : "0")));
    }
    if (const std::string test = take({"test_wait", "try_wait"}); !test.empty())
      return set(call("cpu::mbarrier_test",
                      {address(1, is_shared), has("parity") ? number(2) : call("cpu::parity_in", {value(2)}),
                       test == "try_wait" ? "true" : "false"}));
    if (has("init")) return call("cpu::mbarrier_init", {address(0, is_shared), amount(1)}) + ";";
    if (has("inval")) return registers_.set("_", address(0, is_shared));
    if (has("expect_tx")) return update(0, "0, 0, " + amount(1)) + ";";
    if (has("complete_tx")) return update(0, "0, 0, -" + amount(1)) + ";";
    if (has("pending_count")) return set(call("cpu::pending_in", {value(1)}));
    refuse();
  }

  std::string copy() {
    if (!has("async") || has("tensor")) refuse();
    const bool is_bulk = has("bulk"), has_policy = has("L2::cache_hint");
    take_order_and_hints();
    const std::string kind = is_bulk ? "cpu::copy_kind::bulk" : "cpu::copy_kind::plain";
    std::string commit = call("cpu::commit_copies", {kind}) + ";";
    if (has("commit_group")) return commit;
    if (has("wait_all")) return commit + call("cpu::wait_for_copies", {kind, "0"}) + ";";
    if (has("wait_group")) {
      has("read");
      return call("cpu::wait_for_copies", {kind, number(0)}) + ";";
    }
    if (has("mbarrier") && has("arrive") && has("b64"))
      return call("cpu::arrive_after_copies", {address(0, take_space()), has("noinc") ? "true" : "false"}) + ";";
    if (is_bulk && has("prefetch") && has("L2") && has("global")) return "";
    const std::string to = address(0, take_space()), from = address(1, take_space());
    const std::string start = "{" + to + ", " + from + ", " + number(2) + ", ";
    if (is_bulk) return bulk_copy(start + "0, cpu::bulk_alignment, " + kind);
    take({"ca", "cg"});
    // The fourth operand is how many bytes to read, or else a predicate that says to read none.
    const std::string zeros = count() - (has_policy ? 1 : 0) <= 3   ? "0"
                              : registers_.is_predicate(operand(3)) ? value(3) + " != 0 ? " + number(2) + " : 0"
                                                                    : number(2) + " - " + number(3);
    return "cpu::copy_async(" + start + zeros + ", " + number(2) + "});";
  }

  std::string bulk_copy(const std::string& start) {
    if (has("bulk_group")) return "cpu::copy_async(" + start + "});";
    if (!has("mbarrier::complete_tx::bytes")) refuse();
    const std::string copy = start + ", " + address(3, true) + "}";
    return (has("multicast::cluster") ? call("cpu::multicast", {copy, read_as("unsigned short", value(4))})
                                      : call("cpu::copy_async", {copy})) +
           ";";
  }

  std::string elect() {
    has("sync");
    return set_pair(call("ptx::elect", {number(1)}), "warpdog_result", "warpdog_result == cpu::lane()");
  }

  std::string vote() {
    static const Table functions = {{"all", "::__all_sync"}, {"any", "::__any_sync"}, {"ballot", "::__ballot_sync"}};
    has("sync");
    take_type();
    return set(call(take_from(functions), {number(2), value(1) + " != 0"}));
  }

  std::string shuffle() {
    const std::string mode = take({"up", "down", "bfly", "idx"});
    if (mode.empty() || !has("sync") || !has("b32")) refuse();
    return set_pair(call("ptx::shuffle", {"ptx::shuffle_mode::" + mode, number(1), number(2), number(3), number(4)}),
                    read_as("unsigned", "warpdog_result"), "warpdog_result >> 32");
  }

  std::string active_mask() {
    take_type();
    return set("::__activemask()");
  }

  std::string sleep() {
    take_type();
    return call("::__nanosleep", {number(0)}) + ";";
  }

  std::string trap() { return call("::__" + opcode_) + ";"; }

  // Memory is sequentially consistent and has no caches, and the kernels of a stream never overlap.
  std::string hint() {
    modifiers_.clear();
    return opcode_ == "createpolicy" ? set("0") : "ptx::fence();";
  }

  const PtxStatement& statement_;
  const PtxOperands& registers_;
  std::string opcode_;
  std::vector<std::string> modifiers_;
  bool is_volatile_;
};

}  // namespace

std::string translate_instruction(const PtxStatement& instruction, const PtxOperands& operands, bool is_volatile) {
  return Instruction(instruction, operands, is_volatile).translate();
}

}  // namespace warpdog::cpu
