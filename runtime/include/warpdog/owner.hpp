// The host's half of a watch or a primitive. An owner lives on the device that is current when it is made, converts
// to the handle that kernels take, and must outlive them.
#pragma once

#include <string_view>

#include <warpdog/detail/device_board.hpp>
#include <warpdog/handles.hpp>

namespace warpdog {

// Who may signal a semaphore or a latch. Anything but `anyone` is a promise that lets the watchdog prove a deadlock.
enum class released_by { anyone, holders };
enum class counted_by { anyone, waiting_grid };

// How many primitives an owner makes. A kernel picks one with ref::operator[].
struct array_of {
  unsigned count = 1;
};

namespace detail {

class owned {
 public:
  owned(owned&&) = default;
  owned& operator=(owned&&) = delete;

  ~owned() {
    if (board_) board_->remove(index_);
  }

  // Restores its initial state, in stream order. No kernel may be using it at that point.
  void reset(cudaStream_t stream = nullptr) { board_->reset(index_, stream); }

 protected:
  owned(layout::kind type, std::string_view name, array_of array, unsigned stride, unsigned parameter = 0,
        bool closed = false)
      : board_(device_board::of_current_device()),
        count_(array.count),
        stride_(stride),
        parameter_(parameter),
        closed_(closed) {
    if (array.count == 0) throw error("an array of primitives cannot be empty");
    layout::object entry{0, type, array.count, stride, parameter, closed, 0, 0, {}};
    layout::write_text(entry.name, name);
    index_ = board_->add(entry);
  }

  [[nodiscard]] watch as_watch() const {
    return {board_->words(index_), board_->words(0), board_->mapped(), index_, parameter_, 0, board_->jitter()};
  }

  template <class Primitive>
  [[nodiscard]] ref<Primitive> as_ref() const {
    return {board_->words(index_), stride_, parameter_, count_, closed_};
  }

 private:
  std::shared_ptr<device_board> board_;
  unsigned index_;
  unsigned count_;
  unsigned stride_;
  unsigned parameter_;
  bool closed_;
};

template <class Primitive>
class owned_primitive : public owned {
 public:
  [[nodiscard]] ref<Primitive> get() const& { return as_ref<Primitive>(); }
  operator ref<Primitive>() const& { return get(); }
  void get() const&& = delete;                 // the handle would outlive this temporary owner: give the owner a name
  operator ref<Primitive>() const&& = delete;  // the handle would outlive this temporary owner: give the owner a name

 protected:
  using owned::owned;
};

// The most blocks that the current device holds. It is rounded up, so that the tables that follow a barrier's word for
// each block start on a cache line.
inline unsigned barrier_capacity() {
  constexpr unsigned words_per_cache_line = 16;
  const unsigned for_all_warps =
      device_attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / layout::warp_size / layout::barrier::warps_per_block;
  const unsigned blocks = device_attribute(cudaDevAttrMultiProcessorCount) *
                          std::max(device_attribute(cudaDevAttrMaxBlocksPerMultiprocessor), for_all_warps);
  return (blocks + words_per_cache_line - 1) / words_per_cache_line * words_per_cache_line;
}

template <class Barrier, layout::kind Type>
class owned_barrier : public owned_primitive<Barrier> {
 public:
  explicit owned_barrier(std::string_view name, array_of array = {})
      : owned_primitive<Barrier>(Type, name, array, layout::barrier::words(barrier_capacity()), barrier_capacity()) {}
};

}  // namespace detail

template <class T>
class owner;

template <>
class owner<watch> : public detail::owned {
 public:
  // It takes 8 bytes of device memory a block. Blocks past `blocks` run as usual, but nothing is proven about them.
  explicit owner(unsigned blocks = 1U << 20)
      : owned(layout::kind::watch, "", {}, layout::ledger::records + checked(blocks), blocks) {}

  [[nodiscard]] watch get() const& { return as_watch(); }
  operator watch() const& { return get(); }
  void get() const&& = delete;        // the handle would outlive this temporary owner: give the owner a name
  operator watch() const&& = delete;  // the handle would outlive this temporary owner: give the owner a name

 private:
  static unsigned checked(unsigned blocks) {
    if (blocks > layout::actor::block::max) throw error("a watch records fewer than 2^31 blocks");
    return blocks;
  }
};

template <>
class owner<grid_barrier> : public detail::owned_barrier<grid_barrier, layout::kind::grid_barrier> {
  using owned_barrier::owned_barrier;
};

template <>
class owner<resident_grid> : public detail::owned_barrier<resident_grid, layout::kind::resident_grid> {
  using owned_barrier::owned_barrier;
};

template <>
class owner<mutex> : public detail::owned_primitive<mutex> {
 public:
  explicit owner(std::string_view name, array_of array = {})
      : owned_primitive(layout::kind::mutex, name, array, layout::table, 1, true) {}
};

template <>
class owner<counting_semaphore> : public detail::owned_primitive<counting_semaphore> {
 public:
  // With released_by::holders, only the thread or block that acquired a permit releases it.
  owner(std::string_view name, unsigned permits, released_by who = released_by::anyone, array_of array = {})
      : owned_primitive(layout::kind::semaphore, name, array, layout::table + holder_slots(permits), permits,
                        who == released_by::holders) {}

 private:
  // The size of the hash table that lists the holders: a power of two, and sparse enough for short probes.
  static unsigned holder_slots(unsigned permits) {
    constexpr unsigned fewest_slots = 16, most_slots = 4096, slots_per_permit = 4;
    unsigned slots = fewest_slots;
    while (slots < most_slots && slots / slots_per_permit < permits) slots *= 2;
    return permits == 0 ? 0 : slots;
  }
};

template <>
class owner<latch> : public detail::owned_primitive<latch> {
 public:
  // With counted_by::waiting_grid, only blocks of the kernel that waits count it down.
  owner(std::string_view name, unsigned count, counted_by who = counted_by::anyone, array_of array = {})
      : owned_primitive(layout::kind::latch, name, array, layout::table + layout::latch::capacity, count,
                        who == counted_by::waiting_grid) {}
};

template <>
class owner<turnstile> : public detail::owned_primitive<turnstile> {
 public:
  explicit owner(std::string_view name, array_of array = {})
      : owned_primitive(layout::kind::turnstile, name, array, layout::table + 2 * layout::turnstile::seats) {}
};

}  // namespace warpdog
