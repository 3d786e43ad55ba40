// One loaded CUPTI library, with pointers to the functions that the agent uses.
#pragma once
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_result.h>

#include <cstdint>
#include <string>

namespace memtoll::agent {

// Values of cuptiGetVersion.
inline constexpr std::uint32_t kCupti12 = 18;
inline constexpr std::uint32_t kCupti12_8 = 26;
inline constexpr std::uint32_t kCupti13 = 130000;
inline constexpr std::uint32_t kCupti13_3 = 130300;
inline constexpr std::uint32_t kCupti14 = 140000;

struct Cupti {
  // Throws std::runtime_error with the dynamic loader's message. A library is never unloaded, because unloading CUPTI
  // can crash.
  explicit Cupti(const std::string& name);

  // Returns text such as "CUPTI_ERROR_NOT_READY (13)".
  std::string describe(CUptiResult result) const;

  std::string path;
  std::uint32_t version = 0;
  bool too_old = false;

  // All these pointers are null if the library is too old.
  decltype(&cuptiGetResultString) result_string = nullptr;
  decltype(&cuptiGetTimestamp) timestamp = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiGetCallbackName) callback_name = nullptr;
  decltype(&cuptiGetStreamIdEx) stream_id = nullptr;
  decltype(&cuptiActivitySetAttribute) set_attribute = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) register_buffers = nullptr;
  decltype(&cuptiActivityEnable) enable = nullptr;
  decltype(&cuptiActivityConfigureUnifiedMemoryCounter) configure_um = nullptr;
  decltype(&cuptiActivityFlushAll) flush_all = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records = nullptr;
  decltype(&cuptiActivityDisable) disable = nullptr;

  // Each is null in a release that lacks it. Headers before 12.5 do not declare the last two.
  using EnableApi = CUptiResult (*)(CUpti_CallbackId id, std::uint8_t enable);
  decltype(&cuptiActivityEnable) enable_and_dump = nullptr;
  decltype(&cuptiActivityRegisterTimestampCallback) register_clock = nullptr;
  decltype(&cuptiSetThreadIdType) set_thread_ids = nullptr;
  EnableApi enable_runtime_api = nullptr;
  EnableApi enable_driver_api = nullptr;
};

// Maps a CUPTI error to a name from reasons.hpp.
std::string_view reason_for(CUptiResult result);

}  // namespace memtoll::agent
