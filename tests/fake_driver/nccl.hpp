// Just enough of NCCL: it launches kernels with NCCL's names, tells its profiler of them, and replays an answer of RAS.
#pragma once

#include <arpa/inet.h>
#include <dlfcn.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <sstream>
#include <thread>

#include "instrumentation/nccl/profiler_api.hpp"
#include "tests/fake_driver/shared_state.hpp"

namespace fake {

class Nccl {
 public:
  // As in ras_behind.json.
  static constexpr std::uint64_t hash = 0x40e9212d0bd75225;

  void join(int size) {
    if (warpdog::environment("NCCL_PROFILER_PLUGIN").empty())
      if (void* library = dlopen(warpdog::nccl::profiler_library, RTLD_NOW))
        profiler_ = static_cast<const warpdog::nccl::Profiler*>(dlsym(library, "ncclProfiler_v4"));
    const int rank = setting("RANK", setting("OMPI_COMM_WORLD_RANK"));
    if (int events = 0; profiler_ != nullptr) profiler_->start(&context_, &events, "", hash, 1, size, rank, nullptr);
  }

  // After the launch of its kernel. `count` is a transfer's peer.
  void tell(const std::string& operation, std::size_t count) {
    using namespace warpdog::nccl;
    Event event{collective_event};
    event.collective = {calls_[operation]++, operation.c_str(), nullptr, nullptr, count, 0, "ncclFloat32"};
    if (operation == "Send" || operation == "Recv") {
      event.kind = transfer_event;
      event.transfer = {operation.c_str(), nullptr, "ncclFloat32", 1, static_cast<int>(count)};
    }
    if (void* handle = nullptr; profiler_ != nullptr) profiler_->start_event(context_, &handle, &event);
  }

  // At the port of NCCL_RAS_ADDR, with the file FAKE_RAS, in which OWN_PID stands for this process. With no such file
  // it never answers.
  static void serve_ras() {
    const std::string name = warpdog::environment("NCCL_RAS_ADDR");
    const auto port = static_cast<std::uint16_t>(std::stoi(name.substr(name.rfind(':') + 1)));
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
    if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 || listen(listener, 4) != 0)
      std::abort();
    std::ifstream file(warpdog::environment("FAKE_RAS"));
    if (!file) return;
    std::string answer = "OK\nOK\n" + (std::ostringstream() << file.rdbuf()).str();
    if (const std::size_t at = answer.find("OWN_PID"); at != std::string::npos)
      answer.replace(at, std::size("OWN_PID") - 1, std::to_string(getpid()));
    std::thread([listener, answer] {
      for (int client = 0; (client = accept(listener, nullptr, nullptr)) >= 0; close(client))
        if (std::array<char, 256> request{};
            read(client, request.data(), request.size()) > 0 && std::string_view(request.data()).ends_with("STATUS\n"))
          send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
    }).detach();
  }

 private:
  const warpdog::nccl::Profiler* profiler_ = nullptr;
  void* context_ = nullptr;
  std::map<std::string, std::uint64_t> calls_;
};

}  // namespace fake
