#include "instrumentation/interposer/hang_up.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <memory>
#include <string_view>
#include <thread>

#include "instrumentation/interposer/dynamic_section.hpp"

namespace warpdog::interposer {
namespace {

using namespace std::chrono_literals;
using Shutdown = int (*)(int, int);

constexpr int silence_ms = 100;
constexpr auto longest_hearing = 5000ms, head_start = 200ms, time_to_give_up = 1500ms;

// The driver is then in no write, and waits for an answer if for anything.
void hear_out(int socket) {
  std::array<char, 1 << 16> unheeded{};
  pollfd event{socket, POLLIN, 0};
  for (const auto deadline = std::chrono::steady_clock::now() + longest_hearing;
       std::chrono::steady_clock::now() < deadline && poll(&event, 1, silence_ms) == 1;)
    if (recv(socket, unheeded.data(), unheeded.size(), MSG_DONTWAIT) <= 0) return;
}

// The library shuts its own end after it has woken the waiting thread, and before it frees what that thread reads.
int shut_down_and_pause(int socket, int how) {
  const int result = shutdown(socket, how), error = errno;
  std::this_thread::sleep_for(head_start);
  errno = error;
  return result;
}

// The entry of a library's global offset table through which it calls `shutdown`, made writable. Null if it has none.
Shutdown* shutdown_of(void* library) {
  link_map* loaded = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0) return nullptr;
  const auto* symbols = dynamic_table<const ElfW(Sym)>(*loaded, DT_SYMTAB);
  const auto* names = dynamic_table<const char>(*loaded, DT_STRTAB);
  for (const auto& relocation : std::span(dynamic_table<const ElfW(Rela)>(*loaded, DT_JMPREL),
                                          dynamic_value(*loaded, DT_PLTRELSZ) / sizeof(ElfW(Rela)))) {
    if (std::string_view(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name) != "shutdown") continue;
    auto* const entry = reinterpret_cast<Shutdown*>(loaded->l_addr + relocation.r_offset);
    if (protect(std::span(entry, 1), PROT_READ | PROT_WRITE)) return entry;
  }
  return nullptr;
}

}  // namespace

// Closing would not do: a child that was forked meanwhile has them too.
void hang_up(std::span<const detail::descriptor> sockets) {
  for (const detail::descriptor& socket : sockets) shutdown(socket.get(), SHUT_RDWR);
}

void hang_up_gently(std::span<const detail::descriptor> sockets) {
  for (const detail::descriptor& socket : sockets) hear_out(socket.get());
  const std::unique_ptr<void, int (*)(void*)> library(dlopen("libcudadebugger.so.1", RTLD_LAZY | RTLD_NOLOAD), dlclose);
  Shutdown unused = nullptr, *const found = shutdown_of(library.get());
  const std::atomic_ref entry(found != nullptr ? *found : unused);
  const Shutdown usual = entry.exchange(shut_down_and_pause);
  hang_up(sockets);
  std::this_thread::sleep_for(time_to_give_up);
  entry = usual;
}

}  // namespace warpdog::interposer
