#pragma once

#include <numeric>
#include <vector>

#include "random.hpp"

namespace warpdog::cpu {

// The order in which a grid's blocks start. A large grid is shuffled in pieces, so that this stays small.
class StartOrder {
 public:
  struct Piece {
    word first, count;
  };

  StartOrder() = default;

  // `seed` is the schedule's `starts`.
  StartOrder(word blocks, word seed, word launch) {
    const word size = seed == 0 ? blocks : (blocks + most_pieces - 1) / most_pieces;
    for (word first = 0; first < blocks; first += size) pieces_.push_back({first, std::min(size, blocks - first)});
    if (seed == 1) std::reverse(pieces_.begin(), pieces_.end());
    Random random(layout::mix(seed, launch));
    for (std::size_t left = pieces_.size(); seed > 1 && left > 1; --left)
      std::swap(pieces_[left - 1], pieces_[random.below(left)]);
  }

  word next() {
    if (taken_ == pieces_[piece_].count) {
      ++piece_;
      taken_ = 0;
    }
    return pieces_[piece_].first + taken_++;
  }

  [[nodiscard]] std::vector<Piece> started() const {
    std::vector<Piece> pieces(pieces_.begin(), pieces_.begin() + static_cast<std::ptrdiff_t>(piece_));
    if (taken_ != 0) pieces.push_back({pieces_[piece_].first, taken_});
    return pieces;
  }

 private:
  static constexpr word most_pieces = 4096;

  std::vector<Piece> pieces_;
  std::size_t piece_ = 0;
  word taken_ = 0;
};

}  // namespace warpdog::cpu
