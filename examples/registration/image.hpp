// Grey images: read from PGM files, or made up.
#pragma once

#include <cmath>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

struct image {
  int width = 0, height = 0;
  std::vector<float> pixels;  // from 0 to 1, row by row
};

// Reads the binary (P5) or the plain (P2) form, with 8 or 16 bits.
inline image read_pgm(const std::string& path) {
  constexpr int longest_side = 16384;
  std::ifstream in(path, std::ios::binary);
  const auto require = [&](bool holds, const char* otherwise) {
    if (!holds) throw std::invalid_argument(path + ": " + otherwise);
  };
  const auto number = [&] {
    while ((in >> std::ws).peek() == '#')
      for (char c = '#'; c != '\n' && c != '\r' && in;) in.get(c);
    int value = -1;
    return in >> value ? value : -1;
  };
  require(in.is_open(), "cannot be opened");
  if (in.peek() == 0xEF) in.ignore(3);  // an editor's byte order mark
  const int letter = in.get(), form = in.get();
  require(letter == 'P' && (form == '2' || form == '5'), "is not a PGM file: it must start with P2 or P5, in ASCII");
  image result{number(), number(), {}};
  const int white = number();
  require(result.width > 0 && result.height > 0 && white > 0 && white < 65536, "has a damaged header");
  require(result.width <= longest_side && result.height <= longest_side, "has a side of more than 16384 pixels");
  in.get();
  for (int i = 0; i < result.width * result.height; ++i) {
    int value = form == '2' ? number() : in.get();
    if (form == '5' && white > 255) value = value * 256 + in.get();
    require(!in.fail(), "has too few pixels");
    require(value >= 0 && value <= white, "has a pixel outside its range");
    result.pixels.push_back(static_cast<float>(value) / static_cast<float>(white));
  }
  return result;
}

// A smooth scene, moved by (dx, dy).
inline image make_scene(int side, double dx, double dy) {
  image scene{side, side, {}};
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      const double x = column - dx, y = row - dy;
      scene.pixels.push_back(
          static_cast<float>(0.5 + 0.25 * std::sin(x / 7) * std::cos(y / 9) + 0.2 * std::sin((x + 2 * y) / 23)));
    }
  }
  return scene;
}
