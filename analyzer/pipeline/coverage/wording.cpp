#include "analyzer/pipeline/coverage/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace memtoll::coverage {
namespace {

constexpr std::array<std::string_view, kCountOf<Source>> kNames{
    "copies",     "kernels",    "CUDA calls", "allocations", "call stacks", "NVTX ranges", "host page faults",
    "migrations", "GPU faults", "CPU faults", "thrashing",   "throttling",  "remote maps", "host activity"};

std::string listed(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    if (!text.empty()) text += &item == &items.back() ? " and " : ", ";
    text += item;
  }
  return text;
}

}  // namespace

bool ends_sentence(std::string_view text) { return text.ends_with('.') || text.ends_with('?') || text.ends_with('!'); }

bool is_unified(Source source) { return word(source).starts_with("um_"); }

std::string name_sources(const std::vector<Source>& sources) {
  std::vector<std::string> plain, unified;
  for (const Source source : sources) {
    (is_unified(source) ? unified : plain).emplace_back(kNames[static_cast<std::size_t>(source)]);
  }
  const auto has = [&](Source source) { return std::ranges::count(sources, source) > 0; };
  if (has(Source::um_migrations) && has(Source::um_gpu_faults) && has(Source::um_cpu_faults)) {
    unified = {"faults", "migrations"};
  }
  if (!unified.empty()) unified.front().insert(0, "unified-memory ");
  plain.insert(plain.end(), unified.begin(), unified.end());
  return listed(plain);
}

std::string with_detail(std::string_view text, std::string_view detail) {
  constexpr std::size_t kLongest = 1000;
  if (detail.empty()) return std::string(text);
  const std::string_view end = detail.size() > kLongest ? "..." : ends_sentence(detail) ? "" : ".";
  return fmt::format("{} Details: {}{}", text, detail.substr(0, kLongest), end);
}

}  // namespace memtoll::coverage
