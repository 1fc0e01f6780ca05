// Stands in for <cuda/pipeline>.
#pragma once

#include <warpdog/cpu/cuda_barrier.hpp>

namespace cuda {

enum class pipeline_role { producer, consumer };

}  // namespace cuda

namespace warpdog::cpu {

struct pipeline_stage {
  std::uint64_t produced, consumed;  // mbarriers
};

// Goes round the stages.
struct pipeline_cursor {
  unsigned stage = 0, parity = 0;

  void advance(unsigned stages) {
    if (++stage == stages) *this = {0, parity ^ 1};
  }
};

}  // namespace warpdog::cpu

namespace cuda {

// Its members are not libcu++'s.
template <thread_scope Scope, ::std::uint8_t Stages>
struct pipeline_shared_state {
  ::warpdog::cpu::pipeline_stage stages[Stages];
  unsigned members, producers;
};

template <thread_scope Scope>
class pipeline {
 public:
  pipeline(::warpdog::cpu::pipeline_stage* stages, unsigned count, unsigned* members)
      : stages_(stages), count_(count), members_(members) {}
  pipeline(pipeline&& other) noexcept
      : stages_(other.stages_),
        count_(other.count_),
        members_(::std::exchange(other.members_, nullptr)),
        head_(other.head_),
        tail_(other.tail_) {}
  ~pipeline() { quit(); }

  // In the first round this waits for the phase before the first, which counts as ended.
  [[gnu::always_inline]] void producer_acquire() {
    ::warpdog::cpu::mbarrier_wait(&stages_[head_.stage].consumed, head_.parity ^ 1);
  }
  [[gnu::always_inline]] void producer_commit() {
    ::warpdog::cpu::arrive_after_copies(&stages_[head_.stage].produced, true);
    head_.advance(count_);
  }
  [[gnu::always_inline]] void consumer_wait() {
    ::warpdog::cpu::mbarrier_wait(&stages_[tail_.stage].produced, tail_.parity);
  }
  template <class Duration>
  bool consumer_wait_for(Duration patience) {
    return ::warpdog::cpu::try_for(patience, [this] {
      return ::warpdog::cpu::mbarrier_test(&stages_[tail_.stage].produced, tail_.parity, false);
    });
  }
  [[gnu::always_inline]] void consumer_release() {
    ::warpdog::cpu::mbarrier_update(&stages_[tail_.stage].consumed, {1});
    tail_.advance(count_);
  }
  // True for the last to leave.
  bool quit() { return members_ != nullptr && atomicSub(::std::exchange(members_, nullptr), 1U) == 1; }

 private:
  ::warpdog::cpu::pipeline_stage* stages_;
  unsigned count_;
  unsigned* members_;
  ::warpdog::cpu::pipeline_cursor head_, tail_;
};

// One thread's stages are its groups of copies. As in libcu++, the wait moves on to the next stage, not the release.
template <>
class pipeline<thread_scope_thread> {
 public:
  void producer_acquire() {}
  void producer_commit() {
    __pipeline_commit();
    ++unawaited_;
  }
  void consumer_wait() {
    if (unawaited_ != 0) __pipeline_wait_prior(--unawaited_);
  }
  void consumer_release() {}
  static bool quit() { return true; }

  template <::std::uint8_t Prior>
  friend void pipeline_consumer_wait_prior(pipeline& of);

 private:
  unsigned unawaited_ = 0;
};

template <::std::uint8_t Prior>
void pipeline_consumer_wait_prior(pipeline<thread_scope_thread>& of) {
  __pipeline_wait_prior(Prior);
  of.unawaited_ = ::std::min<unsigned>(of.unawaited_, Prior);
}

template <thread_scope Scope>
[[gnu::always_inline]] inline void pipeline_producer_commit(pipeline<thread_scope_thread>& /*of*/,
                                                            barrier<Scope>& done) {
  ::warpdog::cpu::arrive_after_copies(done.handle(), false);
}

}  // namespace cuda

namespace warpdog::cpu {

template <class Group, cuda::thread_scope Scope, std::uint8_t Stages>
cuda::pipeline<Scope> open_pipeline(const Group& group, cuda::pipeline_shared_state<Scope, Stages>& state,
                                    size_t producers, size_t consumers) {
  if (group.thread_rank() == 0) {
    state.members = static_cast<unsigned>(group.size());
    for (pipeline_stage& stage : state.stages) {
      mbarrier_init(&stage.produced, static_cast<int>(producers));
      mbarrier_init(&stage.consumed, static_cast<int>(consumers));
    }
  }
  group.sync();
  return {state.stages, Stages, &state.members};
}

}  // namespace warpdog::cpu

namespace cuda {

inline pipeline<thread_scope_thread> make_pipeline() { return {}; }

template <class Group, thread_scope Scope, ::std::uint8_t Stages>
pipeline<Scope> make_pipeline(const Group& group, pipeline_shared_state<Scope, Stages>* state) {
  return ::warpdog::cpu::open_pipeline(group, *state, group.size(), group.size());
}

template <class Group, thread_scope Scope, ::std::uint8_t Stages>
pipeline<Scope> make_pipeline(const Group& group, pipeline_shared_state<Scope, Stages>* state, size_t producers) {
  return ::warpdog::cpu::open_pipeline(group, *state, producers, group.size() - producers);
}

template <class Group, thread_scope Scope, ::std::uint8_t Stages>
pipeline<Scope> make_pipeline(const Group& group, pipeline_shared_state<Scope, Stages>* state, pipeline_role role) {
  if (group.thread_rank() == 0) state->producers = 0;
  group.sync();
  if (role == pipeline_role::producer) atomicAdd(&state->producers, 1U);
  group.sync();
  return make_pipeline(group, state, size_t{state->producers});
}

template <class Size, thread_scope Scope>
[[gnu::always_inline]] inline async_contract_fulfillment memcpy_async(void* to, const void* from, Size bytes,
                                                                      pipeline<Scope>& /*in*/) {
  return ::warpdog::cpu::copy_in_group(to, from, bytes);
}

}  // namespace cuda
