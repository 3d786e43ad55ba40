#pragma once
#include <cstdint>
#include <string>

namespace memtoll::read {

// The name of the call that CUPTI's callback id stands for. Rare calls that do not affect memory are named by number.
std::string runtime_call_name(std::uint32_t callback_id);
std::string driver_call_name(std::uint32_t callback_id);

}  // namespace memtoll::read
