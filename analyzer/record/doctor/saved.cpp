#include "analyzer/record/doctor/saved.hpp"

#include <fmt/core.h>

#include <array>
#include <cctype>
#include <fstream>
#include <random>

#include "analyzer/record/doctor/overhead.hpp"
#include "analyzer/record/run/environment.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::doctor {
namespace {

namespace fs = std::filesystem;

constexpr std::array kNumbers{fact::pinned_htod_rate,    fact::pinned_dtoh_rate,    fact::pageable_htod_rate,
                              fact::pageable_dtoh_rate,  fact::untouched_htod_rate, fact::untouched_dtoh_rate,
                              fact::pinning_rate,        fact::pcie_generation,     fact::pcie_width,
                              fact::pcie_max_generation, fact::pcie_max_width};

// The path is empty if there is no home or cache folder. Only the UUID's digits are used, so its punctuation does not
// matter.
fs::path file_for(const std::string& host, const std::string& uuid) {
  const std::string cache = record::variable("XDG_CACHE_HOME"), home = record::variable("HOME");
  std::string name, digits;
  for (const unsigned char c : host) name += std::isalnum(c) != 0 || c == '-' ? static_cast<char>(c) : '_';
  for (const unsigned char c : uuid) {
    if (std::isxdigit(c) != 0) digits += static_cast<char>(std::tolower(c));
  }
  if (digits.empty() || (home.empty() && !cache.starts_with('/'))) return {};
  return (cache.starts_with('/') ? fs::path(cache) : fs::path(home) / ".cache") / "memtoll" / (name + "-" + digits);
}

Facts worth_keeping(const Facts& gpu) {
  Facts kept;
  for (const std::string_view key : kNumbers) {
    if (const auto value = gpu.number(key); value > 0) kept.set(key, gpu.text(key));
  }
  for (const std::string_view key : kOverheads) {
    if (const auto value = gpu.number(key); value >= 0) kept.set(key, gpu.text(key));
  }
  const std::string link = gpu.text(fact::link);
  if (link == "pcie" || link == "nvlink-c2c" || link == "integrated") kept.set(fact::link, link);
  return kept;
}

}  // namespace

fs::path save_gpu(const std::string& host, const Facts& gpu) {
  fs::path file = file_for(host, gpu.text(fact::uuid));
  if (file.empty()) throw std::runtime_error("neither XDG_CACHE_HOME nor HOME is set");
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  const fs::path draft = fmt::format("{}.{:08x}", file.string(), std::random_device()());
  std::ofstream out(draft);
  for (const auto& [key, value] : worth_keeping(gpu).values) out << key << ' ' << value << '\n';
  out.close();
  if (out) fs::rename(draft, file, error);
  if (out && !error) return file;
  fs::remove(draft, error);
  throw std::runtime_error(file.parent_path().string() + " is not writable");
}

Facts saved_gpu(const std::string& host, const std::string& uuid) {
  Facts facts;
  std::ifstream in(file_for(host, uuid));
  // A line without its newline was cut short.
  for (std::string key, value; in >> key >> value && in.peek() == '\n';) facts.set(key, value);
  return worth_keeping(facts);
}

}  // namespace memtoll::doctor
