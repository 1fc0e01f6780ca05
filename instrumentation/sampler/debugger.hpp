// One visit of the debugger interface to a program, in the sampler's process.
#pragma once

#include <map>

#include "instrumentation/sampler/handshake.hpp"
#include "instrumentation/sampler/requests.hpp"

namespace warpdog::sampler {

// One user's samplers take turns, so that no two stop one GPU at the same time. False if it does not come in time.
bool await_turn(std::chrono::seconds patience);

class Debugger {
 public:
  Debugger(const std::string& helper, const std::string& driver);

  // Stops every device that the program uses. It takes as long as the driver does, which is until the program's work
  // moves if its launch queue is full: an attach that has begun cannot be called off.
  Greeting attach();
  void detach();

  template <std::size_t Slot, class... Parameters, class... Arguments>
  // NOLINTNEXTLINE(modernize-use-nodiscard): a call that undoes another has nothing left to do if it fails
  api::Result call(api::Call<Slot, Parameters...> /*which*/, Arguments... arguments) const {
    return reinterpret_cast<api::Result (*)(Parameters...)>(table_[Slot])(arguments...);
  }

  // Null if the module is unknown.
  [[nodiscard]] const api::Event::Image* image_of(api::U64 module) const;
  [[nodiscard]] const HelperLink& helper() const { return helper_; }

 private:
  Greeting connect();
  api::Result start_interface(api::U32 major, api::U32 minor, api::U32 revision);
  // Takes the events that have come. True if one was of this kind.
  bool take_events(api::Event::Kind wanted);
  // False if the program has gone first, or the driver has failed.
  bool await(api::Event::Kind kind);
  void resume();

  HelperLink helper_;
  void* driver_;
  api::Table table_ = nullptr;
  bool has_begun_ = false, is_initialized_ = false;
  api::Result error_ = api::success;
  api::U64 devices_ = 0, suspended_ = 0;
  std::map<api::U64, api::Event::Image> images_;
};

}  // namespace warpdog::sampler
