// Environment settings that may cure a finding without an edit. Findings name them, and `memtoll try` measures them.
#pragma once
#include <span>
#include <string_view>
#include <vector>

#include "analyzer/model/replay/select_findings.hpp"

namespace memtoll {

// What a setting is judged by.
struct SettingEvidence {
  const Finding& finding;
  Framework framework;   // The library that makes the finding's calls.
  const Facts& machine;  // Of the recorded process.
};

struct Setting {
  std::string_view name;  // As JSON and `memtoll try` call it. It holds no space.
  std::string_view variable;
  std::string_view value;
  std::string_view effect;  // Follows "which".
  std::string_view trap;
  std::vector<std::string_view> rules;  // It is considered for the findings of these rules.
  bool (*fits)(const SettingEvidence&);
  int glibc_minor = 0;  // A setting of glibc's malloc needs at least glibc 2.N. 0 for any other setting.
};

std::span<const Setting> all_settings();

// Adds each setting that fits a finding to its fix and to its `details`.
void name_settings(const Trace& trace, const Timeline& timeline, SelectedFindings& selected);

// The settings that name_settings() gave this finding.
std::vector<const Setting*> settings_of(const Finding& finding);

}  // namespace memtoll
