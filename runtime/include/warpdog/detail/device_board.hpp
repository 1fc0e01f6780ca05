// The host's side of one device's board: it pins the board, and keeps the directory of objects and kernels.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <warpdog/detail/fallback_watchdog.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::detail {

inline int current_device() {
  int device = 0;
  must(cudaGetDevice(&device), "find a CUDA device");
  return device;
}

inline unsigned device_attribute(cudaDeviceAttr which) {
  int value = 0;
  must(cudaDeviceGetAttribute(&value, which, current_device()), "query the device");
  return static_cast<unsigned>(value);
}

// Makes a device current for a scope, and lets this thread allocate and copy while a stream is being captured.
class device_scope {
 public:
  explicit device_scope(int device) : device_(device) {
    cudaGetDevice(&before_);
    if (before_ != device_) cudaSetDevice(device_);
    cudaThreadExchangeStreamCaptureMode(&mode_);
  }
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope() {
    cudaThreadExchangeStreamCaptureMode(&mode_);
    if (before_ != device_) cudaSetDevice(before_);
  }

 private:
  int device_;
  int before_ = 0;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// The class is exported, so that all shared libraries of a process use one board for each device. The namespace has the
// layout's version, which keeps apart libraries that were built for different layouts.
inline namespace board_v2 {

class __attribute__((visibility("default"))) device_board {
 public:
  // The board is made on first use, and freed with the last pointer to it. Without `create`, null if there is none.
  static std::shared_ptr<device_board> of_current_device(bool create = true) {
    static std::mutex lock;
    static std::map<int, std::weak_ptr<device_board>> boards;
    const std::lock_guard<std::mutex> guard(lock);
    const int device = current_device();
    auto found = boards[device].lock();
    if (!found && create) boards[device] = found = std::make_shared<device_board>(device);
    return found;
  }

  explicit device_board(int device) : device_(device) {
    const device_scope scope(device_);
    describe_machine();
    fallback_ = std::make_unique<fallback_watchdog>(file_);
    must(cudaHostRegister(&contents(), sizeof contents(), cudaHostRegisterMapped), "pin the board");
    try {
      must(cudaHostGetDevicePointer(reinterpret_cast<void**>(&mapped_), &contents(), 0), "map the board");
      must(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a stream");
      add({0, layout::kind::hub, 1, layout::hub::words, 0, 0, 0, 0, {}});
    } catch (...) {
      release();
      throw;
    }
  }

  ~device_board() { release(); }

  [[nodiscard]] layout::board& contents() const { return file_.board(); }
  [[nodiscard]] layout::board* mapped() const { return mapped_; }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] unsigned jitter() const { return jitter_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] layout::word* words(unsigned index) const { return memory_[index].words; }

  // Allocates an object and lists it on the board. It is ready for any stream when this returns.
  unsigned add(layout::object entry) {
    const std::lock_guard<std::mutex> guard(lock_);
    const device_scope scope(device_);
    unsigned index = 0;
    while (index < layout::max_objects && memory_[index].words != nullptr) ++index;
    if (index == layout::max_objects)
      throw error("a device can have at most " + std::to_string(layout::max_objects - 1) + " owners; use arrays");
    allocation fresh{nullptr, std::size_t{entry.count} * entry.stride * sizeof(layout::word)};
    must(cudaMalloc(&fresh.words, fresh.bytes), "allocate a primitive");
    memory_[index] = fresh;
    entry.serial = ++owners_;
    contents().objects[index] = entry;
    clear(index, stream_);
    must(cudaStreamSynchronize(stream_), "clear a primitive");
    layout::write(contents().objects[index].address, reinterpret_cast<layout::word>(fresh.words));
    return index;
  }

  // cudaFree waits for running kernels, and unlike cudaDeviceSynchronize it is allowed during a stream capture. Freeing
  // a dummy first keeps the object on the board for as long as a kernel may hang on it. The real cudaFree then waits
  // for any kernel that has read its address from the board in order to copy it.
  void remove(unsigned index) {
    const device_scope scope(device_);
    if (void* nothing = nullptr; cudaMalloc(&nothing, 1) == cudaSuccess) cudaFree(nothing);
    layout::write(contents().objects[index].address, 0);
    cudaFree(memory_[index].words);
    const std::lock_guard<std::mutex> guard(lock_);
    if (contents().objects[index].type == layout::kind::mutex) retire_locks(index);
    memory_[index] = {};
  }

  void reset(unsigned index, cudaStream_t stream) {
    const std::lock_guard<std::mutex> guard(lock_);
    clear(index, stream);
    ++contents().objects[index].resets;
  }

  void reset_all() {
    must(cudaDeviceSynchronize(), "reset");
    for (unsigned index = 1; index < layout::max_objects; ++index)
      if (layout::read(contents().objects[index].address) != 0) reset(index, stream_);
    must(cudaStreamSynchronize(stream_), "reset");
    contents().verdict[0] = '\0';
  }

  // Finds or adds this entry in the board's table of kernels, and returns its index. When the table is full that is 0,
  // and a report calls the kernel unknown.
  unsigned note_kernel(const char* name, unsigned blocks_per_sm, layout::limit limited_by,
                       unsigned blocks_in_clusters) {
    const std::lock_guard<std::mutex> guard(lock_);
    for (unsigned index = 1; index < layout::max_kernels; ++index) {
      layout::kernel& entry = contents().kernels[index];
      if (entry.blocks_per_sm == 0) {
        entry = {blocks_per_sm, limited_by, blocks_in_clusters, {}};
        layout::write_text(entry.name, name);
      }
      if (entry.blocks_per_sm == blocks_per_sm && entry.limited_by == limited_by &&
          entry.blocks_in_clusters == blocks_in_clusters && std::strncmp(entry.name, name, sizeof entry.name - 1) == 0)
        return index;
    }
    return 0;
  }

 private:
  struct allocation {
    layout::word* words = nullptr;
    std::size_t bytes = 0;
  };

  void describe_machine() const {
    layout::machine& machine = contents().machine;
#ifdef WARPDOG_CPU
    machine.is_cpu_executor = 1;
#endif
    cudaDeviceProp properties{};
    must(cudaGetDeviceProperties(&properties, device_), "query the device");
    machine.sms = static_cast<unsigned>(properties.multiProcessorCount);
    machine.threads_per_sm = static_cast<unsigned>(properties.maxThreadsPerMultiProcessor);
    machine.blocks_per_sm = static_cast<unsigned>(properties.maxBlocksPerMultiProcessor);
    machine.shared_per_sm = static_cast<unsigned>(properties.sharedMemPerMultiprocessor);
    layout::write_text(machine.name, properties.name);
  }

  // The lock-order records name mutexes by address, and a later allocation may reuse those of this object. So the
  // records get the mutexes' ids and names now, and the device forgets which nestings it has recorded.
  void retire_locks(unsigned index) const {
    if (contents().nestings[0].who == 0) return;
    for (layout::nesting& nesting : contents().nestings)
      for (layout::lock* lock : {&nesting.gate, &nesting.outer, &nesting.inner})
        layout::identify(*lock, contents().objects[index], reinterpret_cast<layout::word>(memory_[index].words));
    cudaMemsetAsync(words(0) + layout::hub::usage_keys, 0, layout::hub::max_usage_keys * sizeof(layout::word), stream_);
  }

  static unsigned read_jitter() {
    const char* text = std::getenv(layout::jitter_variable);
    if (text == nullptr || *text == '\0') return 0;
    return static_cast<unsigned>(layout::mix(1, std::strtoull(text, nullptr, 10))) | 1;
  }

  void clear(unsigned index, cudaStream_t stream) const {
    must(cudaMemsetAsync(memory_[index].words, 0, memory_[index].bytes, stream), "clear a primitive");
  }

  // Errors are ignored: after a trap every call fails, and the context has taken all of this with it.
  void release() {
    remove(0);
    const device_scope scope(device_);
    if (stream_ != nullptr) cudaStreamDestroy(stream_);
    cudaHostUnregister(&contents());
  }

  int device_;
  unsigned jitter_ = read_jitter();
  layout::word owners_ = 0;
  board_file file_;
  std::unique_ptr<fallback_watchdog> fallback_;
  layout::board* mapped_ = nullptr;
  cudaStream_t stream_ = nullptr;
  std::mutex lock_;
  std::vector<allocation> memory_ = std::vector<allocation>(layout::max_objects);
};

}  // namespace board_v2
}  // namespace warpdog::detail
