#include "cupti/kept_names.hpp"

#include <string_view>

namespace memtoll::agent {
namespace {

constexpr std::size_t kMaxBytes = 4 << 20;
constexpr std::size_t kEntryOverhead = 96;

}  // namespace

const char* KeptNames::keep(const char* name) {
  const std::string_view text(name);
  const std::lock_guard lock(mutex_);
  if (const auto known = names_.find(text); known != names_.end()) return known->c_str();
  if (bytes_ > kMaxBytes) return name;
  bytes_ += text.size() + kEntryOverhead;
  return names_.emplace(text).first->c_str();
}

}  // namespace memtoll::agent
