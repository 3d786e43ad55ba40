// The queries and measurements that `memtoll doctor` runs in child processes.
#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "analyzer/record/run/isolated.hpp"

namespace memtoll::doctor {

// Facts that the doctor has beyond those of memtoll/facts.hpp.
namespace key {
inline constexpr std::string_view addressing = "addressing";          // "ats", "hmm" or "none".
inline constexpr std::string_view virtualization = "virtualization";  // "none", "passthrough" or "vgpu".
inline constexpr std::string_view mps = "mps";                        // 1 as a client of the Multi-Process Service.
}  // namespace key

inline constexpr std::size_t kMeasuredBytes = std::size_t{64} << 20;

// Sends the CUDA version, and what the driver and sysfs say about each GPU.
void describe_gpus(const record::SendFact& send_fact);

// Sends the driver's version, and the link and virtualization mode of each GPU, which it finds by PCI address or UUID.
// Sends nothing if NVML is missing.
void ask_nvml(const std::map<std::int32_t, Facts>& gpus, const record::SendFact& send_fact);

// Sends the *_rate facts of one GPU.
void measure_rates(std::int32_t ordinal, const record::SendFact& send_fact);

// The self-test's program: a pageable and a pinned copy each way.
inline constexpr std::size_t kSelfTestBytes = std::size_t{4} << 20;
void make_known_copies(std::int32_t ordinal);

}  // namespace memtoll::doctor
