// What the examples and test programs share: CUDA error checks, device arrays and the frame of `main`.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

namespace support {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

template <class T>
class device_array {
 public:
  explicit device_array(std::size_t size) : device_array(std::vector<T>(size)) {}

  explicit device_array(const std::vector<T>& values) : size_(values.size()) {
    check(cudaMalloc(&data_, size_ * sizeof(T)));
    check(cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
    // Kernels on non-blocking streams do not wait for the copy.
    check(cudaStreamSynchronize(nullptr));
  }

  device_array(const device_array&) = delete;
  device_array& operator=(const device_array&) = delete;
  ~device_array() { cudaFree(data_); }

  [[nodiscard]] T* data() const { return data_; }

  [[nodiscard]] std::vector<T> to_host() const {
    std::vector<T> values(size_);
    check(cudaMemcpy(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  std::size_t size_;
};

struct options {
  bool broken = false;
  unsigned blocks = 0;  // zero: the example chooses
  std::vector<std::string> files;
};

// Accepts those of `--broken`, `--blocks N` and a pair of files that `usage` mentions.
inline options parse(const std::vector<std::string>& words, const std::string& usage) {
  const auto offers = [&](const std::string& word) { return usage.find(word) != std::string::npos; };
  options chosen;
  bool valid = true;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--broken") {
      chosen.broken = true;
    } else if (words[i] == "--blocks" && offers(words[i]) && i + 1 < words.size()) {
      char* end = nullptr;
      const long blocks = std::strtol(words[++i].c_str(), &end, 10);
      valid = valid && *end == '\0' && blocks >= 1 && blocks <= 100'000'000;
      chosen.blocks = static_cast<unsigned>(blocks);
    } else {
      valid = valid && offers(".pgm") && words[i].rfind('-', 0) != 0;
      chosen.files.push_back(words[i]);
    }
  }
  if (!valid || (!chosen.files.empty() && chosen.files.size() != 2)) throw std::invalid_argument("usage: " + usage);
  return chosen;
}

// Exits with 0 if `example` returns true, 2 on bad input, and otherwise 1.
template <class Example>
int run(int argc, char** argv, const std::string& usage, Example example) {
  try {
    const bool right = example(parse({argv + 1, argv + argc}, usage));
    std::puts(right ? "matches the CPU reference" : "DIFFERS from the CPU reference");
    return right ? 0 : 1;
  } catch (const std::invalid_argument& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 2;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}

}  // namespace support
