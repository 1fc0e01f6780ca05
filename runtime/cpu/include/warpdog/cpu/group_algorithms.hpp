// Stands in for <cooperative_groups/reduce.h>, <cooperative_groups/scan.h> and <cooperative_groups/memcpy_async.h>.
#pragma once

#include <warpdog/cpu/cooperative_groups.hpp>
#include <warpdog/cpu/memcpy_async.hpp>

namespace cooperative_groups {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WARPDOG_OPERATION(name, result)                             \
  template <class T>                                                \
  struct name {                                                     \
    T operator()(T a, T b) const { return static_cast<T>(result); } \
  };
// NOLINTEND(bugprone-macro-parentheses)
WARPDOG_OPERATION(plus, a + b)
WARPDOG_OPERATION(less, b < a ? b : a)
WARPDOG_OPERATION(greater, a < b ? b : a)
WARPDOG_OPERATION(bit_and, (a & b))
WARPDOG_OPERATION(bit_or, a | b)
WARPDOG_OPERATION(bit_xor, a ^ b)
#undef WARPDOG_OPERATION

template <class Group, class T, class Op>
T reduce(const Group& group, T value, Op op) {
  return group.fold(value, op, group.size());
}

template <class Group, class T, class Op = plus<T>>
T inclusive_scan(const Group& group, T value, Op op = {}) {
  return group.fold(value, op, group.thread_rank() + 1);
}

template <class Group, class T, class Op = plus<T>>
T exclusive_scan(const Group& group, T value, Op op = {}) {
  return group.fold(value, op, group.thread_rank());
}

// Each call is a stage of its own.
template <class Group, class T, class Size>
void memcpy_async(const Group& group, T* to, const T* from, Size bytes) {
  if (group.thread_rank() == 0) details::cpu::copy_in_group(to, from, bytes);
  details::cpu::commit_copies(details::cpu::copy_kind::plain);
}

template <class Group, class T>
void memcpy_async(const Group& group, T* to, size_t room, const T* from, size_t count) {
  memcpy_async(group, to, from, std::min(room, count) * sizeof(T));
}

template <unsigned Stages, class Group>
void wait_prior(const Group& group) {
  details::cpu::wait_for_copies(details::cpu::copy_kind::plain, Stages);
  group.sync();
}

template <class Group>
void wait(const Group& group) {
  wait_prior<0>(group);
}

}  // namespace cooperative_groups
