// The mathematics, for kernel and reference alike: Lucas-Kanade steps towards the shift between two images.
#pragma once

#include <cuda_runtime.h>

#include <cmath>

constexpr int most_rounds = 100;
constexpr float close_enough = 1e-3F;  // pixels moved in one round

struct picture {
  const float* pixels;
  int width, height;

  [[nodiscard]] __host__ __device__ float at(int x, int y) const { return pixels[y * width + x]; }
};

struct shift {
  float x = 0, y = 0;
  int rounds = 0;
  bool converged = false;
};

// One pixel's, or many pixels', part in the normal equations.
struct mismatch {
  float xx, xy, yy, ex, ey;

  __host__ __device__ mismatch operator+(const mismatch& other) const {
    return {xx + other.xx, xy + other.xy, yy + other.yy, ex + other.ex, ey + other.ey};
  }
};

// Compares a pixel of the fixed image with the moving image, interpolated at the shifted place.
__host__ __device__ inline mismatch compare(float fixed, picture moving, int column, int row, shift by) {
  const float x = static_cast<float>(column) + by.x, y = static_cast<float>(row) + by.y;
  const bool inside = column < moving.width && row < moving.height && x >= 0 && y >= 0 &&
                      x < static_cast<float>(moving.width - 1) && y < static_cast<float>(moving.height - 1);
  if (!inside) return {};
  const int left = static_cast<int>(x), top = static_cast<int>(y);
  const float u = x - static_cast<float>(left), v = y - static_cast<float>(top);
  const float a = moving.at(left, top), b = moving.at(left + 1, top);
  const float c = moving.at(left, top + 1), d = moving.at(left + 1, top + 1);
  const float upper = a + (b - a) * u, lower = c + (d - c) * u;
  const float gx = (b - a) * (1 - v) + (d - c) * v, gy = lower - upper;
  const float error = fixed - (upper + gy * v);
  return {gx * gx, gx * gy, gy * gy, gx * error, gy * error};
}

__host__ __device__ inline shift improve(shift by, mismatch total) {
  const float determinant = total.xx * total.yy - total.xy * total.xy;
  if (!(determinant > 0)) return {by.x, by.y, most_rounds, false};
  const float dx = (total.yy * total.ex - total.xy * total.ey) / determinant;
  const float dy = (total.xx * total.ey - total.xy * total.ex) / determinant;
  return {by.x + dx, by.y + dy, by.rounds + 1, dx * dx + dy * dy < close_enough * close_enough};
}

__host__ __device__ inline bool goes_on(shift by) { return !by.converged && by.rounds < most_rounds; }

inline shift align_on_cpu(picture fixed, picture moving) {
  shift by;
  while (goes_on(by)) {
    mismatch total{};
    for (int row = 0; row < fixed.height; ++row) {
      mismatch of_row{};
      for (int column = 0; column < fixed.width; ++column)
        of_row = of_row + compare(fixed.at(column, row), moving, column, row, by);
      total = total + of_row;
    }
    by = improve(by, total);
  }
  return by;
}
