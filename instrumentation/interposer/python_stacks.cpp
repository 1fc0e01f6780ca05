#include "instrumentation/interposer/python_stacks.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <vector>

#include <warpdog/detail/descriptor.hpp>

// Sanitizers take over `clone`, and take it for a fork.
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);

namespace warpdog::interposer {
namespace {

using Object = const char*;
using Offset = std::uint64_t;

template <class T>
T* exported(const char* name) {
  return reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
}

// Writes without allocating, since it may be cut off at any point.
class Output {
 public:
  explicit Output(int file) : file_(file) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() { flush(); }

  template <class... Values>
  void print(const char* format, Values... values) {
    constexpr std::size_t longest = 64;
    if (size_ + longest > text_.size()) flush();
    size_ += static_cast<std::size_t>(std::snprintf(&text_[size_], longest, format, values...));
  }

 private:
  void flush() { std::ignore = write(file_, text_.data(), std::exchange(size_, 0)); }

  int file_;
  std::array<char, 4096> text_;
  std::size_t size_ = 0;
};

// Up to 3.12, Python exports faulthandler's functions. From 3.13 on, its runtime begins with a table of offsets for
// debuggers instead, whose own layout is fixed for each minor version.
class Interpreter {
 public:
  // The program must not find an error of ours there.
  Interpreter() { dlerror(); }

  [[nodiscard]] bool is_readable() const { return dump_all_ != nullptr || layout_ != nullptr; }

  void write_all(int file) const {
    if (dump_all_ != nullptr) return void(dump_all_(file, nullptr, nullptr));
    Output out(file);
    for (Object thread = first_thread_(main_interpreter_()); thread != nullptr; thread = next_thread_(thread)) {
      out.print("Thread %p\n", field(thread, layout_->thread_id));
      write_frames(out, thread);
    }
  }

  void write_own(int file) const {
    Object thread = own_thread_();
    if (thread == nullptr) return;
    if (dump_one_ != nullptr) return dump_one_(file, thread);
    Output out(file);
    write_frames(out, thread);
  }

 private:
  // Where the table has the offsets of these fields, in words.
  struct Layout {
    Offset version;
    std::size_t current_frame, thread_id, previous, code, owner, filename, name;
  };
  static constexpr std::array<Layout, 2> layouts = {
      {{0x030d, 23, 24, 29, 30, 33, 35, 36}, {0x030e, 26, 27, 32, 33, 36, 40, 41}}};

  [[nodiscard]] const Layout* find_layout() const {
    if (offsets_ == nullptr || std::memcmp(offsets_, "xdebugpy", sizeof(Offset)) != 0) return nullptr;
    const auto* const found = std::ranges::find(layouts, offsets_[1] >> 16, &Layout::version);
    return found != layouts.end() ? found : nullptr;
  }

  [[nodiscard]] Object field(Object object, std::size_t entry) const {
    return *reinterpret_cast<const Object*>(object + offsets_[entry]);
  }

  void write_text(Output& out, Object text) const {
    constexpr ssize_t longest = 500;
    for (ssize_t i = 0; i < std::min(text_length_(text), longest); ++i) {
      const std::uint32_t letter = text_letter_(text, i);
      out.print(letter >= ' ' && letter <= '~' && letter != '\\' ? "%c" : "\\U%08x", letter);
    }
  }

  void write_frames(Output& out, Object thread) const {
    constexpr int deepest = 100, first_owner_without_code = 3;
    constexpr std::uintptr_t tag_bits = 3;
    Object frame = field(thread, layout_->current_frame);
    for (int depth = 0; frame != nullptr && depth < deepest; frame = field(frame, layout_->previous), ++depth) {
      if (frame[offsets_[layout_->owner]] >= first_owner_without_code) continue;
      const auto* const code =
          reinterpret_cast<Object>(reinterpret_cast<std::uintptr_t>(field(frame, layout_->code)) & ~tag_bits);
      out.print("%s", "  File \"");
      write_text(out, field(code, layout_->filename));
      out.print("\", line %d in ", line_of_(frame));
      write_text(out, field(code, layout_->name));
      out.print("%s", "\n");
    }
  }

  Object (*dump_all_)(int, Object, Object) = exported<Object(int, Object, Object)>("_Py_DumpTracebackThreads");
  void (*dump_one_)(int, Object) = exported<void(int, Object)>("_Py_DumpTraceback");
  Object (*own_thread_)() = exported<Object()>("PyGILState_GetThisThreadState");
  Object (*main_interpreter_)() = exported<Object()>("PyInterpreterState_Main");
  Object (*first_thread_)(Object) = exported<Object(Object)>("PyInterpreterState_ThreadHead");
  Object (*next_thread_)(Object) = exported<Object(Object)>("PyThreadState_Next");
  int (*line_of_)(Object) = exported<int(Object)>("PyUnstable_InterpreterFrame_GetLine");
  ssize_t (*text_length_)(Object) = exported<ssize_t(Object)>("PyUnicode_GetLength");
  std::uint32_t (*text_letter_)(Object, ssize_t) = exported<std::uint32_t(Object, ssize_t)>("PyUnicode_ReadChar");
  const Offset* offsets_ = exported<const Offset>("_PyRuntime");
  const Layout* layout_ = find_layout();
};

// Looking for it takes the loader's lock, which a hung thread may hold, so it is done as the interposer is loaded.
const Interpreter interpreter;

detail::descriptor scratch_file() { return detail::descriptor(memfd_create("warpdog", MFD_CLOEXEC)); }

std::string contents_of(const detail::descriptor& file) {
  std::string text(static_cast<std::size_t>(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0)), '\0');
  std::ignore = pread(file.get(), text.data(), text.size(), 0);
  return text;
}

// Running threads change what is being read, so the reader may crash or loop. It is therefore a process of its own in
// this one's memory, as after vfork, which the program gets no signal of and cannot wait for by mistake.
template <class Body>
bool survives(Body body) {
  const auto guarded = [](void* inner) {
    sigset_t fatal;
    sigemptyset(&fatal);
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGALRM}) {
      std::signal(signal, _exit);
      sigaddset(&fatal, signal);
    }
    sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
    alarm(1);
    (*static_cast<Body*>(inner))();
    return 0;
  };
  std::vector<std::max_align_t> stack(8192);
  int status = 1;
  const pid_t reader = __clone(guarded, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | CLONE_FILES, &body);
  return reader > 0 && waitpid(reader, &status, static_cast<int>(__WCLONE)) == reader && status == 0;
}

}  // namespace

PythonThreads python_threads() {
  constexpr int tries = 3;
  for (int attempt = 0; attempt < tries && interpreter.is_readable(); ++attempt) {
    const detail::descriptor stacks = scratch_file(), test = scratch_file();
    const bool is_read = survives([&] {
      if (const char* id = std::getenv("PYTEST_CURRENT_TEST")) std::ignore = write(test.get(), id, std::strlen(id));
      interpreter.write_all(stacks.get());
    });
    if (is_read) return {contents_of(stacks), contents_of(test)};
  }
  return {};
}

std::string own_python_stack() {
  if (!interpreter.is_readable()) return "";
  const detail::descriptor file = scratch_file();
  interpreter.write_own(file.get());
  return contents_of(file);
}

}  // namespace warpdog::interposer
