// warpdog-sampler HELPER DRIVER [--release]: stops a program's GPUs, answers requests about them, and lets them go on.
// It is a process of its own because it loads the driver, and so that it outlives a watchdog that is killed.
#include <csignal>
#include <cstring>
#include <thread>
#include <vector>

#include "instrumentation/sampler/debugger.hpp"

namespace warpdog::sampler {
namespace {

using api::U32;
using api::U64;
using What = Request::What;
using Answer = std::vector<char>;

// `read` fills that many values, and returns the driver's result.
template <class T, class Read>
Answer answer_with(std::size_t count, Read read) {
  std::vector<T> values(count);
  if (read(values.data()) != api::success) return {};
  const auto* bytes = reinterpret_cast<const char*>(values.data());
  return {bytes, bytes + count * sizeof(T)};
}

Answer facts_of(const Debugger& debugger, U32 device) {
  return answer_with<DeviceFacts>(1, [&](DeviceFacts* facts) {
    return debugger.call(api::get_device_name, device, facts->name, U32{sizeof facts->name}) |
           debugger.call(api::get_sm_type, device, facts->type, U32{sizeof facts->type}) |
           debugger.call(api::get_num_sms, device, &facts->sms) |
           debugger.call(api::get_num_warps, device, &facts->warps_per_sm);
  });
}

Answer warps_of(const Debugger& debugger, U32 device) {
  api::BatchSizes sizes{};
  if (debugger.call(api::get_batch_sizes, device, &sizes) != api::success) return {};
  Answer answer(sizeof sizes + sizes.buffer);
  std::memcpy(answer.data(), &sizes, sizeof sizes);
  U32 length = 0;
  if (debugger.call(api::get_batch, device, api::full_response, &answer[sizeof sizes], U32{sizes.buffer}, &length) !=
      api::success)
    return {};
  answer.resize(sizeof sizes + length);
  return answer;
}

Answer image_of(const Debugger& debugger, U32 device, U64 module) {
  const api::Event::Image* image = debugger.image_of(module);
  if (image == nullptr) return {};
  return answer_with<char>(image->size, [&](char* into) {
    return debugger.call(api::get_image, device, U64{image->handle}, api::relocated_image, into, U64{image->size});
  });
}

Answer constants_of(const Debugger& debugger, U32 device, U64 grid) {
  constexpr U32 with_the_parameters = 0x380 + 4096;
  U64 address = 0;
  U32 size = 0;
  if (debugger.call(api::get_constant_bank, device, grid, 0U, &address, &size) != api::success) return {};
  size = std::min(size, with_the_parameters);
  return answer_with<char>(size,
                           [&](char* into) { return debugger.call(api::read_global_memory, address, into, size); });
}

Answer returns_of(const Debugger& debugger, const Request& request) {
  constexpr U32 deepest = 64;
  const WarpId& at = request.at;
  U32 depth = 0;
  debugger.call(api::read_call_depth, at.device, at.sm, at.warp, request.lane, &depth);
  depth = std::min(depth, deepest);
  return answer_with<U64>(depth, [&](U64* into) {
    api::Result result = api::success;
    for (U32 level = 0; level < depth; ++level)
      result |= debugger.call(api::read_return_address, at.device, at.sm, at.warp, request.lane, level, into + level);
    return result;
  });
}

Answer answer_to(const Debugger& debugger, const Request& request) {
  constexpr U32 predicates = 7;
  const U32 device = request.at.device, lane = request.lane, size = request.size;
  const U64 key = request.key;
  const auto of_warp = [&](auto which, auto... rest) {
    return debugger.call(which, device, request.at.sm, request.at.warp, rest...);
  };
  switch (request.what) {
    case What::device: return facts_of(debugger, device);
    case What::warps: return warps_of(debugger, device);
    case What::grid:
      return answer_with<api::GridInfo>(
          1, [&](auto* into) { return debugger.call(api::get_grid_info, device, key, into); });
    case What::image: return image_of(debugger, device, key);
    case What::constants: return constants_of(debugger, device, key);
    case What::resources:
      return answer_with<api::WarpResources>(1, [&](auto* into) { return of_warp(api::read_warp_resources, into); });
    case What::convergence:
      return answer_with<api::Convergence>(1, [&](auto* into) {
        return debugger.call(api::get_convergence, device, request.at.sm, U64{1} << request.at.warp, into, 1U);
      });
    case What::returns: return returns_of(debugger, request);
    case What::registers:
      return answer_with<U32>(size, [&](U32* into) { return of_warp(api::read_registers, lane, 0U, size, into); });
    case What::predicates:
      return answer_with<U32>(predicates,
                              [&](U32* into) { return of_warp(api::read_predicates, lane, predicates, into); });
    case What::uniform_registers: {
      U32 count = 0;
      debugger.call(api::get_num_uniform_registers, device, &count);
      return answer_with<U32>(count, [&](U32* into) { return of_warp(api::read_uniform_registers, 0U, count, into); });
    }
    case What::uniform_predicates:
      return answer_with<U32>(predicates,
                              [&](U32* into) { return of_warp(api::read_uniform_predicates, predicates, into); });
    case What::shared_memory:
      return answer_with<char>(size, [&](char* into) { return of_warp(api::read_shared_memory, key, into, size); });
    case What::global_memory:
      return answer_with<char>(size,
                               [&](char* into) { return debugger.call(api::read_global_memory, key, into, size); });
    case What::end_after_fault: (void)debugger.helper().ask({Handshake::Step::end_after_fault}); return {};
    case What::generic_memory: break;
  }
  return answer_with<char>(size, [&](char* into) { return of_warp(api::read_generic_memory, lane, key, into, size); });
}

bool send_all(const void* bytes, std::size_t size) {
  return size == 0 || send(STDIN_FILENO, bytes, size, MSG_NOSIGNAL) == static_cast<ssize_t>(size);
}

void serve(const Debugger& debugger) {
  const timeval patience{longest_answer.count(), 0};
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(STDIN_FILENO, SOL_SOCKET, direction, &patience, sizeof patience);
  for (Request request{}; recv(STDIN_FILENO, &request, sizeof request, MSG_WAITALL) == sizeof request;) {
    const Answer answer = answer_to(debugger, request);
    const AnswerSize size = answer.size();
    if (!send_all(&size, sizeof size) || !send_all(answer.data(), size)) return;
  }
}

// A call of the interface may never return once the program has gone.
void end_with_program(int helper) {
  std::thread([helper] {
    pollfd gone{helper, POLLRDHUP, 0};
    TEMP_FAILURE_RETRY(poll(&gone, 1, -1));
    sleep(2);
    _exit(0);
  }).detach();
}

}  // namespace
}  // namespace warpdog::sampler

int main(int argc, char** argv) {
  using namespace warpdog::sampler;
  if (argc < 3) return 1;
  // What is meant for the job, or for warpdog, must not leave the device stopped.
  setpgid(0, 0);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGTTOU}) std::signal(signal, SIG_IGN);
  Debugger debugger(argv[1], argv[2]);
  end_with_program(debugger.helper().fd());
  const bool is_rescue = argc > 3;
  const char has_turn = 1;
  // A rescue cannot wait: the device is stopped already, and the program's calls are held back only so long.
  const bool is_turn = await_turn(is_rescue ? std::chrono::seconds(0) : longest_wait_for_turn);
  if (!is_rescue && !(is_turn && send_all(&has_turn, 1))) _exit(1);
  const Greeting greeting = debugger.attach();
  if (!is_rescue && send_all(&greeting, sizeof greeting) && greeting.trouble == Greeting::Trouble::none)
    serve(debugger);
  debugger.detach();
  _exit(0);
}
