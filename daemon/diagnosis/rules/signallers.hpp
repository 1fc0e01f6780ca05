// Which of a device's signals act on what some threads wait for.
#pragma once

#include "daemon/diagnosis/wait_graph.hpp"

namespace warpdog::rules {

struct Source {
  std::size_t launch = 0;  // in the graph
  const Signal* signal = nullptr;
  const Sample* sample = nullptr;

  [[nodiscard]] const Location& where() const { return sample->locations[signal->location]; }
  // Whether a thread at this location can still get to it.
  [[nodiscard]] bool is_ahead_of(std::size_t location) const {
    return sample->signals && sample->signals->approaches[signal->ahead_of].contains(location);
  }

  auto operator<=>(const Source&) const = default;
};

struct Sources {
  std::vector<Source> ending;   // that could end the wait
  std::vector<Source> skipped;  // that would, if their blocks got to them
  std::vector<Site> resets;     // other lines, which write the value that keeps it going
  bool is_complete = false;     // no code on the device was left out
};

class Signallers {
 public:
  // Of the sampled launches of one view.
  Signallers(const WaitGraph& graph, std::size_t view);

  [[nodiscard]] Sources of(std::size_t launch, const ThreadState& state) const;

 private:
  using Key = std::pair<Channel, Index>;

  [[nodiscard]] std::vector<Source> on(std::size_t launch, Channel channel, Index address, std::size_t location) const;

  std::map<std::size_t, std::shared_ptr<const Sample>> samples_;
  std::multimap<Key, Source> exact_;
  std::vector<Source> indexed_;
  std::set<Index> global_arrays_;
};

// The threads of a block that have this signal ahead, but for those in the same wait as `waiter`.
Ranges threads_due(const Source& source, const BlockSample& block, const ThreadState& waiter);

// It joins one that is there, where that loses nothing.
void add_signal(std::vector<DueSignal>& signals, const DueSignal& signal);

// Lanes that wait for the rest of their warp count as polling with it, unless they are the ones to end that poll.
std::shared_ptr<const Sample> with_signallers_apart(const Signallers& signallers, std::size_t launch,
                                                    const std::shared_ptr<const Sample>& sample);

}  // namespace warpdog::rules
