// Memory that a program shares with its watchdog.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include <warpdog/detail/descriptor.hpp>
#include <warpdog/layout/board.hpp>

namespace warpdog::detail {

// A T in a memfd, which another process can map through `fd()`.
template <class T>
class shared_file {
 public:
  // All zeros. Its size is sealed, so that neither process can give the other a SIGBUS by truncating it.
  shared_file() : shared_file(create()) {}

  explicit shared_file(descriptor file) : file_(std::move(file)) {
    void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (memory == MAP_FAILED)
      throw std::system_error(errno, std::generic_category(), "warpdog: cannot map shared memory");
    value_ = static_cast<T*>(memory);
  }

  shared_file(const shared_file&) = delete;
  shared_file& operator=(const shared_file&) = delete;
  ~shared_file() { munmap(value_, sizeof(T)); }

  [[nodiscard]] T& get() const { return *value_; }
  [[nodiscard]] int fd() const { return file_.get(); }

 private:
  static descriptor create() {
    descriptor file(memfd_create("warpdog", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || ftruncate(file.get(), sizeof(T)) != 0 ||
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
      throw std::system_error(errno, std::generic_category(), "warpdog: cannot create shared memory");
    return file;
  }

  descriptor file_;
  T* value_;
};

class board_file : public shared_file<layout::board> {
 public:
  using shared_file::shared_file;

  board_file() {
    board().magic = layout::board_magic;
    board().version = layout::board_version;
  }

  [[nodiscard]] layout::board& board() const { return get(); }
};

}  // namespace warpdog::detail
