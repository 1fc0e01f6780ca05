// Stands in for <cuda/atomic> and <cuda/std/atomic>. The standard library's would block the executor's one host thread
// in a wait. All is inlined, so that the address of an access alone tells the caller's line.
#pragma once

#include <atomic>

#include <warpdog/cpu/libcudacxx.hpp>

namespace warpdog::cpu {

// `Storage` is T, or a reference to one. Every order is sequentially consistent here.
template <class T, class Storage>
class atomic_operations {
  static_assert(sizeof(T) <= sizeof(std::uint64_t), "the CPU executor has atomics of up to 8 bytes");
  using order = std::memory_order;
  static constexpr order strongest = std::memory_order_seq_cst;

 public:
  using value_type = T;
  using difference_type = std::conditional_t<std::is_pointer_v<T>, std::ptrdiff_t, T>;
  static constexpr bool is_always_lock_free = true;
  static constexpr size_t required_alignment = sizeof(T);

  atomic_operations() = default;
  explicit constexpr atomic_operations(Storage value) : storage_{value} {}

  [[nodiscard]] bool is_lock_free() const { return true; }

  [[nodiscard, gnu::always_inline]] T load(order /*order*/ = strongest) const {
    T value;
    __atomic_load(at(), &value, __ATOMIC_SEQ_CST);
    return value;
  }
  [[gnu::always_inline]] operator T() const { return load(); }
  [[gnu::always_inline]] void store(T value, order /*order*/ = strongest) const {
    __atomic_store(at(), &value, __ATOMIC_SEQ_CST);
  }
  // NOLINTBEGIN(modernize-use-nodiscard): they are called for their effect
  [[gnu::always_inline]] T exchange(T value, order /*order*/ = strongest) const { return atomicExch(at(), value); }
  [[gnu::always_inline]] bool compare_exchange_strong(T& expected, T value, order /*success*/ = strongest,
                                                      order /*failure*/ = strongest) const {
    return __atomic_compare_exchange(at(), &expected, &value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  }
  [[gnu::always_inline]] bool compare_exchange_weak(T& expected, T value, order /*success*/ = strongest,
                                                    order /*failure*/ = strongest) const {
    return compare_exchange_strong(expected, value);
  }

  [[gnu::always_inline]] T fetch_add(difference_type amount, order /*order*/ = strongest) const {
    if constexpr (std::is_pointer_v<T>)
      return atomically(at(), [amount](T old) { return old + amount; });
    else
      return atomicAdd(at(), amount);
  }
  [[gnu::always_inline]] T fetch_sub(difference_type amount, order /*order*/ = strongest) const {
    if constexpr (std::is_integral_v<T>)
      return atomicSub(at(), amount);
    else
      return fetch_add(-amount);
  }
  [[gnu::always_inline]] T fetch_and(T bits, order /*order*/ = strongest) const { return atomicAnd(at(), bits); }
  [[gnu::always_inline]] T fetch_or(T bits, order /*order*/ = strongest) const { return atomicOr(at(), bits); }
  [[gnu::always_inline]] T fetch_xor(T bits, order /*order*/ = strongest) const { return atomicXor(at(), bits); }
  [[gnu::always_inline]] T fetch_min(T value, order /*order*/ = strongest) const { return atomicMin(at(), value); }
  [[gnu::always_inline]] T fetch_max(T value, order /*order*/ = strongest) const { return atomicMax(at(), value); }
  // NOLINTEND(modernize-use-nodiscard)

  [[gnu::always_inline]] T operator++(int) const { return fetch_add(1); }
  [[gnu::always_inline]] T operator--(int) const { return fetch_sub(1); }
  [[gnu::always_inline]] T operator++() const { return *this += 1; }
  [[gnu::always_inline]] T operator--() const { return *this -= 1; }
  [[gnu::always_inline]] T operator+=(difference_type amount) const {
    return static_cast<T>(fetch_add(amount) + amount);
  }
  [[gnu::always_inline]] T operator-=(difference_type amount) const {
    return static_cast<T>(fetch_sub(amount) - amount);
  }
  [[gnu::always_inline]] T operator&=(T bits) const { return fetch_and(bits) & bits; }
  [[gnu::always_inline]] T operator|=(T bits) const { return fetch_or(bits) | bits; }
  [[gnu::always_inline]] T operator^=(T bits) const { return fetch_xor(bits) ^ bits; }

  // As on a GPU, a waiter polls, so nobody needs to be told.
  [[gnu::always_inline]] void wait(T old, order /*order*/ = strongest) const {
    while (bits_of(load()) == bits_of(old)) continue;
  }
  void notify_one() const {}
  void notify_all() const {}

 private:
  [[nodiscard, gnu::always_inline]] T* at() const { return const_cast<T*>(&storage_); }

  alignas(std::is_reference_v<Storage> ? alignof(void*) : sizeof(T)) Storage storage_;
};

}  // namespace warpdog::cpu

namespace cuda {

template <class T, thread_scope Scope = thread_scope_system>
class atomic : public ::warpdog::cpu::atomic_operations<T, T> {
 public:
  atomic() = default;
  constexpr atomic(T value) : ::warpdog::cpu::atomic_operations<T, T>(value) {}
  atomic(const atomic&) = delete;
  atomic& operator=(const atomic&) = delete;

  [[gnu::always_inline]] T operator=(T value) {
    this->store(value);
    return value;
  }
};

template <class T, thread_scope Scope = thread_scope_system>
class atomic_ref : public ::warpdog::cpu::atomic_operations<T, T&> {
 public:
  explicit atomic_ref(T& referred) : ::warpdog::cpu::atomic_operations<T, T&>(referred) {}

  [[gnu::always_inline]] T operator=(T value) const {
    this->store(value);
    return value;
  }
};

using ::std::memory_order, ::std::memory_order_relaxed, ::std::memory_order_consume, ::std::memory_order_acquire,
    ::std::memory_order_release, ::std::memory_order_acq_rel, ::std::memory_order_seq_cst;

inline void atomic_thread_fence(memory_order /*order*/, thread_scope /*scope*/ = thread_scope_system) {
  __threadfence_system();
}

namespace std {

template <class T>
using atomic = cuda::atomic<T>;
template <class T>
using atomic_ref = cuda::atomic_ref<T>;
using atomic_bool = atomic<bool>;
using atomic_int = atomic<int>;
using atomic_uint = atomic<unsigned>;

class atomic_flag {
 public:
  constexpr atomic_flag(bool is_set = false) : is_set_(is_set) {}

  [[gnu::always_inline]] bool test_and_set(memory_order /*order*/ = {}) { return is_set_.exchange(true); }
  [[nodiscard, gnu::always_inline]] bool test(memory_order /*order*/ = {}) const { return is_set_.load(); }
  [[gnu::always_inline]] void clear(memory_order /*order*/ = {}) { is_set_.store(false); }
  [[gnu::always_inline]] void wait(bool old, memory_order /*order*/ = {}) const { is_set_.wait(old); }
  void notify_one() {}
  void notify_all() {}

 private:
  atomic<bool> is_set_;
};

}  // namespace std
}  // namespace cuda
