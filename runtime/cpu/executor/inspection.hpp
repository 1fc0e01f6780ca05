// Decides whether kernels in which no block has started or ended for a while are getting anywhere. Each volatile or
// atomic access, barrier, sleep and pre-emption samples the running thread. Work keeps bringing states that have not
// been seen before, called news; a hang soon brings none.
//
// Every part of a state may be old while their combination is new, as with the digits of a counter. So there are
// hashes of three wholes, and a new value of any of them is news:
//
//   a thread         its stack and registers, and the joint state of its warp or block when they last met at a barrier,
//                    vote or shuffle, since those pass values on without writing memory
//   shared memory    all of one block's, and the state of each thread when it last changed that
//   global memory    all of it, and the state of each thread and its shared memory when it last changed that
//
// While memory does not change, a thread's state decides its next one. So if it is sampled more often than it has had
// states, with no news, it is in a cycle that it cannot leave. If all threads are, the kernels are `frozen`. If memory
// does change, some rare timing may still end the cycles, so they are only `circling`.
#pragma once

#include <list>
#include <unordered_map>
#include <unordered_set>

#include <warpdog/layout/executor_log.hpp>

#include "activity.hpp"

namespace warpdog::cpu {

class Inspection {
 public:
  using Motion = layout::executor::motion;

  // It gives up after `budget` new states. One that has been asked for then goes on until it has seen all threads run.
  Inspection(const std::list<Block>& resident, word budget, bool is_asked_for, word clock);

  void sample(const Thread& thread, const void* pc);
  // Call it just before the write. The thread's next write or sample finds out whether it has changed anything.
  void note_write(const Thread& thread, const void* at, std::size_t size);
  // Call these after the sample of the thread whose arrival has completed a barrier, or a vote or shuffle.
  void note_block_meeting(const Thread& last);
  void note_warp_meeting(const Thread& last);
  // The thread has arrived at a barrier without waiting, and the barrier has counted so many.
  void note_count(const Thread& thread, word count) { record_of(thread).count = count; }
  // Something has happened that states do not show, such as a read of the clock, so a repeat would prove nothing.
  void give_up();
  void forget(const Block& finished);

  // What the thread has done since the last news, or since the inspection gave up. Earlier work is left out, so that a
  // thread that reaches its wait late is described by that wait.
  Activity& activity_of(const Thread& thread);

  // Nothing while it goes on.
  std::optional<Motion> outcome(word clock);
  [[nodiscard]] bool is_asked_for() const { return is_asked_for_; }
  [[nodiscard]] bool has_seen_memory_change() const { return has_seen_memory_change_; }

 private:
  // Hashes are sums, so that one term can be replaced without going over the rest.
  struct Memory {
    word contents = 0;  // relative to what it held when the inspection began
    word writers = 0;
  };

  struct Writing {
    bool has_changed_it = false;  // since the thread's last sample
    word state = 0;               // its term of Memory::writers
  };

  struct ThreadRecord {
    word own_state = 0;    // stack and registers, at its last sample
    word at_meeting = 0;   // the same at its last barrier, vote or shuffle, with the result
    word joint_state = 0;  // `at_meeting` of its whole warp or block, at that time
    word count = 0;        // of the barrier at which it last arrived without waiting
    Writing shared, global;
    word states = 0;  // the news that it has brought
    word epoch = 0;   // of `activity`
    Activity activity;
  };

  struct Write {
    const Thread* by;
    const void* at;
    std::size_t size;
    word before;
  };

  ThreadRecord& record_of(const Thread& thread);
  bool is_news(word hash);
  void settle_write();
  void sample_memory(ThreadRecord& record, Writing& writing, Memory& memory, word writer_state);
  [[nodiscard]] bool all_go_round();

  const std::list<Block>& resident_;
  word budget_;
  bool is_asked_for_, has_given_up_ = false;
  word threads_ = 0, samples_ = 0, next_check_ = 0;
  word clock_, began_;  // `began_` and `samples_` start again when it gives up

  std::unordered_map<const Thread*, ThreadRecord> records_;
  std::unordered_map<const Block*, Memory> shared_;
  Memory global_;
  std::unordered_set<word> known_;
  word epoch_ = 1;  // counts the news
  bool has_seen_memory_change_ = false;
  bool memory_circles_ = false;  // it has changed in this epoch
  std::optional<Write> unsettled_;
};

}  // namespace warpdog::cpu
