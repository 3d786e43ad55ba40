// Guesses how long the program's step is, so that a window can hold several. The analyzer finds the real steps later.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "memtoll/events.hpp"

namespace memtoll::agent {

// Each place that calls CUDA again and again has a period. The step is the longest period that the run can afford to
// record several times over.
class StepLength {
 public:
  void add(std::uint32_t stack, Ns time);
  // Returns 0 while no place has a period. It also forgets the places that have fallen silent.
  Ns guess(Ns now);

 private:
  struct Place {
    Ns last_call = 0;
    std::size_t calls = 0;
    std::array<Ns, 32> gaps{};  // The latest gaps between its calls.

    Ns period() const;
  };

  std::unordered_map<std::uint32_t, Place> places_;  // By stack.
  std::optional<Ns> first_call_;
};

}  // namespace memtoll::agent
