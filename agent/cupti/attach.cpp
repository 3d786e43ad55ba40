#include "cupti/attach.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "memtoll/reasons.hpp"

namespace memtoll::agent {
namespace {

Attachment try_library(Cupti cupti, CUpti_CallbackFunc callback, void* context) {
  Attachment attempt;
  if (cupti.too_old) {
    attempt.refusal = {reason::cupti_too_old, cupti.path + " is from CUDA 11 or earlier"};
  } else if (const CUptiResult result = cupti.subscribe(&attempt.subscriber, callback, context)) {
    attempt.refusal = {reason_for(result), cupti.path + " answered " + cupti.describe(result)};
  }
  attempt.cupti = std::move(cupti);
  return attempt;
}

}  // namespace

// If a CUPTI library does not match the driver, the search goes on to the next. If another tool has already subscribed,
// the search stops, because two clients that both take activity records destroy each other's data.
Attachment attach(const std::vector<std::string>& candidates, CUpti_CallbackFunc callback, void* context) {
  Attachment first_refused{.refusal = Refusal{.reason = reason::cupti_missing}};
  std::vector<std::string> tried;
  std::string details;
  const auto add_detail = [&](const std::string& what) { details += (details.empty() ? "" : "; ") + what; };
  for (const std::string& name : candidates) {
    try {
      Cupti cupti(name);
      if (std::ranges::find(tried, cupti.path) != tried.end()) continue;
      tried.push_back(cupti.path);
      Attachment attempt = try_library(std::move(cupti), callback, context);
      if (!attempt.refusal || attempt.refusal->reason == reason::cupti_in_use) return attempt;
      add_detail(attempt.refusal->detail);
      if (!first_refused.cupti) first_refused = std::move(attempt);
    } catch (const std::runtime_error& error) {
      if (!first_refused.cupti) add_detail(error.what());
    }
  }
  first_refused.refusal->detail = details;  // NOLINT(bugprone-unchecked-optional-access)
  return first_refused;
}

bool preload(const std::vector<std::string>& candidates) {
  return std::ranges::any_of(candidates, [](const std::string& name) {
    try {
      return !Cupti(name).too_old;
    } catch (const std::runtime_error&) {
      return false;
    }
  });
}

std::string_view remedy(const Refusal& refusal) {
  if (refusal.reason == reason::cupti_missing) {
    return "install CUPTI (the CUDA toolkit or the nvidia-cuda-cupti wheel), or set MEMTOLL_CUPTI to a libcupti.so";
  }
  if (refusal.reason == reason::cupti_too_old) return "set MEMTOLL_CUPTI to a libcupti.so of CUDA 12 or later";
  if (refusal.reason == reason::cupti_driver_mismatch) {
    return "set MEMTOLL_CUPTI to a libcupti.so of the CUDA version that nvidia-smi shows, or update the driver";
  }
  if (refusal.reason == reason::cupti_in_use) return "run the program without the other profiler or debugger";
  if (refusal.reason == reason::needs_privilege) return "ask an administrator to allow GPU profiling for all users";
  return "run `memtoll doctor` on this machine";
}

}  // namespace memtoll::agent
