#pragma once
#include <cstdint>
#include <string>

namespace memtoll::read {

// The call that CUPTI's callback id stands for. A rare call without bearing on memory is named by its number.
std::string runtime_call_name(std::uint32_t callback_id);
std::string driver_call_name(std::uint32_t callback_id);

}  // namespace memtoll::read
