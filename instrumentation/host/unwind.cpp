#include "instrumentation/host/unwind.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include <warpdog/layout/names.hpp>

namespace warpdog::host {

struct Unwinder::Thread {
  Registers registers;
  std::string_view stack;
  std::vector<std::uint64_t> calls;
};

namespace {

using Thread = Unwinder::Thread;

#if defined(__x86_64__)
constexpr int dwarf_fp = 6, dwarf_sp = 7;
#else
constexpr int dwarf_fp = 29, dwarf_sp = 31;
#endif
constexpr std::size_t most_calls = 128;
constexpr pid_t only_thread = 1;

// The library's own ways of finding files may ask a debuginfod server, or ptrace the process.
const Dwfl_Callbacks mapped_files_only = {
    [](Dwfl_Module*, void**, const char* path, Dwarf_Addr, char**, Elf**) {
      std::error_code gone;
      return std::filesystem::is_regular_file(path, gone) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    },
    [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word, char**) { return -1; }};

const Dwfl_Thread_Callbacks from_the_copy = {
    [](Dwfl*, void* thread, void** its) { return std::exchange(*its, thread) == nullptr ? only_thread : 0; }, nullptr,
    [](Dwfl*, Dwarf_Addr address, Dwarf_Word* into, void* context) {
      const Thread& thread = *static_cast<Thread*>(context);
      const std::uint64_t offset = address - thread.registers.sp;
      return offset < thread.stack.size() &&
             thread.stack.copy(reinterpret_cast<char*>(into), sizeof *into, offset) == sizeof *into;
    },
    [](Dwfl_Thread* into, void* context) {
      const Registers& registers = static_cast<Thread*>(context)->registers;
      dwfl_thread_state_register_pc(into, registers.pc);
      if (registers.fp != 0) dwfl_thread_state_registers(into, dwarf_fp, 1, &registers.fp);
      return dwfl_thread_state_registers(into, dwarf_sp, 1, &registers.sp);
    }};

int note_call(Dwfl_Frame* frame, void* context) {
  std::vector<std::uint64_t>& calls = static_cast<Thread*>(context)->calls;
  Dwarf_Addr pc = 0;
  bool is_exact = false;
  if (!dwfl_frame_pc(frame, &pc, &is_exact)) return DWARF_CB_ABORT;
  calls.push_back(is_exact ? pc : pc - 1);
  return calls.size() < most_calls ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// Its start, or zero if no symbol has the address.
Dwarf_Addr function_around(Dwfl* session, Dwarf_Addr address) {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const bool is_named = dwfl_module_addrinfo(dwfl_addrmodule(session, address), address, &offset, &symbol, nullptr,
                                             nullptr, nullptr) != nullptr;
  return is_named && symbol.st_size != 0 ? address - offset : 0;
}

// False if what returns to `back` is no call from another function, or is a direct one of a third.
bool may_have_called(Dwfl* session, Dwarf_Addr back, Dwarf_Addr function) {
  constexpr unsigned char direct_call = 0xE8;
  std::int32_t distance = 0;
  Dwarf_Addr offset = back - 1 - sizeof distance, bias = 0;
  const Elf_Data* code =
      elf_getdata(dwfl_module_address_section(dwfl_addrmodule(session, back), &offset, &bias), nullptr);
  if (code == nullptr || code->d_buf == nullptr || offset + sizeof distance >= code->d_size) return false;
  const unsigned char* call = static_cast<const unsigned char*>(code->d_buf) + offset;
  std::memcpy(&distance, call + 1, sizeof distance);
  const Dwarf_Addr callee =
      *call == direct_call ? function_around(session, back + static_cast<Dwarf_Addr>(distance)) : 0;
  return callee == function || (callee == 0 && function_around(session, back) != function);
}

// Every thread begins in the C library. Unwinding ends in the same way there and where it lacks a register.
bool is_whole(const std::vector<Frame>& frames) {
  const auto is_of_libc = [](const Frame& frame) { return frame.library.find("/libc.so") != std::string::npos; };
  const auto own = std::ranges::find_if_not(frames, is_of_libc);
  return frames.size() > 2 && own != frames.end() &&
         (is_of_libc(frames.back()) || frames.end()[-2].function.starts_with("__libc_start"));
}

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

Dwarf_Word number_at(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return number;
}

Site site_in(Dwarf_Die& unit, const char* file, Dwarf_Word line) {
  Dwarf_Attribute attribute{};
  const std::filesystem::path folder = text_of(dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute)));
  return file != nullptr ? Site{folder / file, static_cast<Index>(line)} : Site{};
}

// Moves `frame` out through the calls that are inlined at the address, and returns those.
std::vector<Frame> take_inlined(Dwarf_Die& unit, Dwarf_Addr address, Frame& frame) {
  Dwarf_Files* files = nullptr;
  Dwarf_Die *innermost = nullptr, *around = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0 || dwarf_getscopes(&unit, address, &innermost) <= 0) return {};
  const int depth = dwarf_getscopes_die(innermost, &around);
  std::vector<Frame> inlined;
  for (Dwarf_Die& scope : std::span(around, static_cast<std::size_t>(std::max(depth, 0)))) {
    if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
    inlined.push_back({text_of(dwarf_diename(&scope)), frame.site, frame.library});
    frame.site = site_in(unit, dwarf_filesrc(files, number_at(scope, DW_AT_call_file), nullptr, nullptr),
                         number_at(scope, DW_AT_call_line));
  }
  std::free(innermost);
  std::free(around);
  return inlined;
}

std::vector<Frame> frames_of_call(Dwfl* session, Dwarf_Addr address) {
  Dwfl_Module* module = dwfl_addrmodule(session, address);
  if (module == nullptr) return {{}};
  Frame frame{.function = short_name(layout::demangled(text_of(dwfl_module_addrname(module, address)))),
              .library = dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr)};
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr;
  int number = 0;
  if (line == nullptr || dwarf_haspc(unit, address - bias) != 1 || dwarf_lineno(line, &number) != 0) return {frame};
  frame.site = site_in(*unit, dwarf_linesrc(line, nullptr, nullptr), static_cast<Dwarf_Word>(number));
  std::vector<Frame> frames = take_inlined(*unit, address - bias, frame);
  frames.push_back(frame);
  return frames;
}

}  // namespace

Unwinder::Unwinder(std::string maps) : session_(dwfl_begin(&mapped_files_only)), thread_(std::make_unique<Thread>()) {
  if (FILE* file = fmemopen(maps.data(), maps.size(), "r")) {
    dwfl_linux_proc_maps_report(session_, file);
    std::fclose(file);
  }
  dwfl_report_end(session_, nullptr, nullptr);
  dwfl_attach_state(session_, nullptr, only_thread, &from_the_copy, thread_.get());
}

Unwinder::~Unwinder() { dwfl_end(session_); }

std::vector<std::uint64_t> Unwinder::calls_in(const Registers& registers, std::string_view stack) {
  *thread_ = {registers, stack};
  const auto is_unwound = [&] {
    dwfl_getthread_frames(session_, only_thread, note_call, thread_.get());
    return is_whole(frames_at(thread_->calls));
  };
  if (registers.pc == 0 || is_unwound() || registers.fp != 0 || thread_->calls.empty() ||
      thread_->calls.size() == most_calls)
    return thread_->calls;
  // The kernel does not show a sleeping thread's frame pointer, and the last function needs it. It points at a word
  // that is followed by the return address of a call of that function, and from which the rest of the stack unwinds.
  std::vector<std::uint64_t> known = thread_->calls;
  const Dwarf_Addr function = function_around(session_, known.back());
  for (std::uint64_t offset = 0, back = 0; offset + 2 * sizeof back <= stack.size(); offset += sizeof back) {
    stack.copy(reinterpret_cast<char*>(&back), sizeof back, offset + sizeof back);
    if (dwfl_addrmodule(session_, back) == nullptr || std::ranges::count(known, back - 1) != 0 ||
        !may_have_called(session_, back, function))
      continue;
    *thread_ = {{registers.pc, registers.sp, registers.sp + offset}, stack};
    if (is_unwound()) return thread_->calls;
  }
  return known;
}

std::vector<Frame> Unwinder::frames_at(std::span<const std::uint64_t> calls) {
  std::vector<Frame> frames;
  for (const std::uint64_t call : calls) {
    if (!known_.contains(call)) known_[call] = frames_of_call(session_, call);
    // The interposer's own are of no interest.
    for (const Frame& frame : known_[call])
      if (!frame.library.ends_with("/warpdog/libcuda.so.1")) frames.push_back(frame);
  }
  return frames;
}

}  // namespace warpdog::host
