// The checks that `memtoll doctor` runs, their results, and the formats in which it prints them.
#pragma once
#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll::doctor {

// After a warning memtoll still records copies. After a failure it does not.
enum class CheckStatus : std::uint8_t { ok, warning, failed };
constexpr auto words_of(CheckStatus /*tag*/) { return std::array{"ok", "warning", "failed"}; }

struct Check {
  std::string name;  // Scripts depend on this name, so it must not change.
  CheckStatus status = CheckStatus::ok;
  std::string message;
  std::string fix;
};

struct Diagnosis {
  Facts machine;  // Includes the versions of the driver and CUPTI.
  std::map<std::int32_t, Facts> gpus;
  std::vector<Check> checks;

  bool can_record() const;
  void add(std::string name, CheckStatus status, std::string message, std::string fix = {}) {
    checks.push_back({std::move(name), status, std::move(message), std::move(fix)});
  }
};

// `timeout` is how long the driver may take over any one operation.
Diagnosis diagnose(const std::filesystem::path& output_folder, std::chrono::seconds timeout);

// Checks of one GPU's link, placement and mode.
void check_gpu(Diagnosis& diagnosis, std::int32_t ordinal);

// Records known copies on one GPU through the injected agent, into the empty folder `scratch`, and reads them back.
void self_test(Diagnosis& diagnosis, std::int32_t ordinal, const std::filesystem::path& agent,
               const std::filesystem::path& scratch, std::chrono::seconds timeout);

std::string as_text(const Diagnosis& diagnosis, std::size_t width);  // `width` is the terminal's, or 0.
std::string as_markdown(const Diagnosis& diagnosis);
std::string as_json(const Diagnosis& diagnosis);

}  // namespace memtoll::doctor
