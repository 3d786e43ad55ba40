// What an exported timeline shows, kept until every process has been read and the shared clock is known.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll::exporting {

enum class Category : std::uint8_t { cuda_call, nvtx, gpu_copy, gpu_fill, gpu_kernel, gpu_graph, unified_memory };
constexpr auto words_of(Category /*tag*/) {
  return std::array{"cuda_call", "nvtx", "gpu_copy", "gpu_fill", "gpu_kernel", "gpu_graph", "unified_memory"};
}

// An index into Slices::texts. 0 is the empty text.
using TextId = std::uint32_t;

struct Slice {
  Ns start = 0;  // On its process's clock.
  Ns end = 0;
  std::uint64_t bytes = 0;  // `bytes`, `address` and `faults` are shown unless they are 0.
  std::uint64_t address = 0;
  std::uint64_t faults = 0;
  std::uint64_t flow = 0;   // The flow that ends here, or the first of those that start here. 0 means none.
  std::uint32_t flows = 0;  // How many start here.
  std::uint32_t process = 0;
  std::uint32_t track = 0;
  TextId name = 0;     // A JSON string.
  TextId details = 0;  // `details` and `site` are members of a JSON object.
  TextId site = 0;
  Category category = Category::cuda_call;
  bool instant = false;
  bool moves = false;  // It moves data, so a rate is shown.

  bool on_host() const { return category <= Category::nvtx; }
};

// A slice comes before those inside it, and a flow's start before its end.
struct DrawingOrder {
  auto operator()(const Slice& slice) const {
    return std::tuple(slice.process, slice.start, !slice.on_host(), -slice.end, slice.category != Category::nvtx);
  }
};

struct Track {
  std::string name;
  std::uint32_t thread = 0;  // The thread's id, if the track shows a thread.
};

struct Process {
  Facts facts;
  std::string path;
  std::string name;
  std::optional<Ns> origin;  // The zero of its timestamps, since 1970.
  Ns earliest = 0;           // The start of its first slice, if that is negative.
  std::vector<Track> tracks;
  std::vector<std::uint32_t> track_order;
};

struct Slices {
  void add(const Trace& trace, std::string name);
  TextId intern(std::string text);

  Sorter<Slice, DrawingOrder> all;
  std::vector<Process> processes;
  std::unordered_map<std::string, TextId> text_ids;
  std::vector<const std::string*> texts{&text_ids.try_emplace("", 0).first->first};
  std::uint64_t flows = 0;
  std::uint64_t untimed = 0;   // GPU operations without a usable time.
  std::uint64_t backward = 0;  // GPU operations that seem to start before their calls.
};

// Makes the text printable, and quotes it as a JSON string.
std::string json_string(std::string_view text);

}  // namespace memtoll::exporting
