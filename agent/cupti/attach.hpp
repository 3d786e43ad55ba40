// Finds a CUPTI library that works in this process, and subscribes to it.
#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cupti/library.hpp"

namespace memtoll::agent {

struct Refusal {
  std::string_view reason;  // From reasons.hpp.
  std::string detail;
};

struct Attachment {
  std::optional<Cupti> cupti;  // After a refusal, this is the library that refused, if any loaded.
  CUpti_SubscriberHandle subscriber = nullptr;
  std::optional<Refusal> refusal;
};

Attachment attach(const std::vector<std::string>& candidates, CUpti_CallbackFunc callback, void* context);

// Loads the first candidate that is new enough, without subscribing to it. Returns false if there is none.
bool preload(const std::vector<std::string>& candidates);

// Says what the user can do about a refusal.
std::string_view remedy(const Refusal& refusal);

}  // namespace memtoll::agent
