// The few processes whose events the page shows.
#pragma once
#include <vector>

#include "analyzer/html/sketch.hpp"

namespace memtoll::html {

class Gallery {
 public:
  static constexpr std::size_t kMostSketches = 8;

  // An Onlooker. It keeps those that save most, and of equals the longest.
  void consider(const Analysis& process);

  // Whether the process is there. If so, it now comes first.
  bool put_first(const Who& who);
  void put_first(Sketch sketch);

  // Tells each process's findings which of the report's they became. It must see the report before any redaction.
  void link(const Report& report);

  const std::vector<Sketch>& sketches() const { return sketches_; }
  std::vector<Sketch>& sketches() { return sketches_; }

 private:
  std::vector<Sketch> sketches_;
};

}  // namespace memtoll::html
