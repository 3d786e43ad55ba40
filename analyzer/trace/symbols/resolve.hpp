// Names native frames from the binaries on this machine. It never uses the network.
#pragma once
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll {

// All symbolizers share what they have read, so that the processes of one program cost one reading of its binaries.
// Use them from one thread only.
class Symbolizer {
 public:
  // A binary must have the build id that was recorded. One without any is used only if `process`, the capture's
  // facts, shows that it ran on this host and after the file last changed.
  explicit Symbolizer(const Facts& process);

  // The function, file and line at an ELF address, the innermost inlined function first. Empty if nothing is known.
  std::vector<Frame> resolve(const std::string& module, const std::string& build_id, std::uint64_t address) const;

 private:
  std::optional<Ns> ran_here_at_;
};

// Stores the names of a capture's native frames in it, so that it needs its binaries no more. Frames that have names
// keep them. Returns how many it named. Throws UserError, and changes nothing, if the capture cannot be written.
std::size_t resolve_symbols(const std::filesystem::path& capture);

}  // namespace memtoll
