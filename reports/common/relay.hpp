// Data that comes down to the host and goes straight back up, which `staged-peer-copy` and `repeated-copy` look for.
#pragma once
#include <cstdint>
#include <vector>

#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

struct Relay {
  GroupId down = 0;
  GroupId up = 0;
};

// Pairs of groups in which most uploads send just the host buffer that a download has filled. Where the capture has
// no addresses, an upload must be the next copy after its download, and of the same size.
std::vector<Relay> find_relays(const Timeline& timeline);

}  // namespace memtoll
