// Reads facts about the machine from Linux, under the keys of facts.hpp. This needs no privilege and no CUDA.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace memtoll::machine {

struct Fact {
  std::string_view key;
  std::variant<std::int64_t, std::string> value;

  std::string text() const {
    const auto* number = std::get_if<std::int64_t>(&value);
    return number != nullptr ? std::to_string(*number) : std::get<std::string>(value);
  }
};

// A fact that cannot be found is left out. `root` is put before every path that is read, for tests.

// Returns the facts that facts.hpp lists under "The machine", plus cpu_numa_nodes and ranks.
std::vector<Fact> host_facts(const std::string& root = {}) noexcept;

// Returns numa_node and the pcie_* facts of the GPU at an address such as "0000:3B:00.0" or "00000000:3b:00.0".
std::vector<Fact> pci_facts(std::string_view address, const std::string& root = {}) noexcept;

// This process's rank under torchrun, Open MPI, MPICH, Intel MPI, MVAPICH, Cray PALS or srun.
std::optional<std::int64_t> rank() noexcept;

// How many ranks that launcher started, if it says. The number is always greater than rank().
std::optional<std::int64_t> ranks() noexcept;

// A file of /proc or /sys without its last newline, cut at `limit` bytes. Empty if it cannot be read.
std::string read_text(const std::string& path, std::size_t limit = std::size_t{1} << 16);

// The whole number that `text` starts with.
std::optional<std::int64_t> leading_number(std::string_view text) noexcept;

}  // namespace memtoll::machine
