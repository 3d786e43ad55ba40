// Finds data that is downloaded and then uploaded again at once, for `staged-peer-copy` and `repeated-copy`.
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
