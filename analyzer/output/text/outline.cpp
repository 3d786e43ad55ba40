#include "analyzer/output/text/outline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "analyzer/base/text.hpp"
#include "analyzer/output/text/phrases.hpp"
#include "analyzer/output/text/time_use.hpp"
#include "analyzer/pipeline/coverage/wording.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

constexpr std::size_t kMostGpus = 16;

std::string joined(std::string_view separator, std::initializer_list<std::string> parts) {
  std::string text;
  for (const std::string& part : parts) {
    if (!part.empty()) text += fmt::format("{}{}", text.empty() ? "" : separator, part);
  }
  return text;
}

std::vector<LabelledText> without_empty(std::vector<LabelledText> parts) {
  std::erase_if(parts, [](const LabelledText& part) { return part.text.empty(); });
  return parts;
}

std::string describe_gpu(const Facts& gpu) {
  const auto memory = gpu.number(fact::memory_bytes);
  const auto generation = gpu.number(fact::pcie_generation), width = gpu.number(fact::pcie_width);
  std::string link = generation && width ? fmt::format("PCIe {} x{}", *generation, *width) : "";
  if (gpu.text(fact::link) == "nvlink-c2c") link = "NVLink-C2C";
  if (gpu.text(fact::link) == "integrated") link = "integrated";
  return joined(", ", {gpu.text(fact::name), memory > 0 ? format_bytes(*memory) : "", link});
}

// A reader could expect unified-memory faults if the program has managed memory, or if its kernels got their data
// without a copy.
bool could_expect_faults(const Report& report) {
  const bool copies_managed_memory = std::ranges::any_of(report.totals.by_memory_kind, [](const auto& kinds) {
    return kinds.first.first == MemoryKind::managed || kinds.first.second == MemoryKind::managed;
  });
  return allocates_managed_memory(report) || copies_managed_memory ||
         report.visibility(Source::um_migrations) == Visibility::seen || report.totals.all.copies == 0;
}

bool needs_explaining(const Report& report, const NotSeen& entry) {
  if (!entry.sources.empty() && std::ranges::all_of(entry.sources, coverage::is_unified))
    return could_expect_faults(report) || entry.lost > 0;
  return entry.state == Visibility::could_not_see || entry.touches(Source::copies) || entry.touches(Source::stacks) ||
         entry.sources.empty();
}

}  // namespace

std::vector<std::string> opening_of(const Report& report) {
  std::vector<std::string> sentences = large_cost_sentences(report.time);
  sentences.insert(sentences.end(),
                   {totals_sentence(report), failed_calls_sentence(report), straggler_sentence(report)});
  sentences.insert(sentences.end(), report.notes.begin(), report.notes.end());
  std::erase(sentences, "");
  return sentences;
}

std::vector<LabelledText> outline_of(const Finding& finding) {
  const std::string places =
      joined("; ", {own_line_phrase(finding), callers_phrase(finding.site), other_sites_phrase(finding)});
  std::string pooled;
  for (const std::string& place : pooled_places_phrases(finding))
    pooled = joined("; ", {pooled, place.substr(place.find_first_not_of(' '))});
  return without_empty(
      {{std::string(kWhere), places},
       {"Note", finding.site.note},
       {std::string(kInside), library_line_phrase(finding.site)},
       {"Places", pooled},
       {std::string(kWhat), finding.what},
       {"Spread", spread_sentence(finding)},
       {"Why", finding.why},
       {"Fix", joined(" ", {finding.fix, finding.needs_earlier ? "This pays once the other findings are fixed." : ""})},
       {"Price", finding.price},
       {"Trap", finding.trap},
       {"Basis", finding.basis}});
}

std::vector<LabelledText> setup_of(const ProcessSummary& process) {
  const Facts& facts = process.facts;
  std::vector<LabelledText> parts;
  for (const auto& [number, gpu] : process.devices) {
    if (parts.size() < kMostGpus) parts.push_back({fmt::format("GPU {}", number), describe_gpu(gpu)});
  }
  const auto cuda = facts.number(fact::cuda_driver_version);
  parts.push_back({"Driver", joined(", ", {facts.text(fact::driver_version),
                                           cuda ? fmt::format("CUDA {}.{}", *cuda / 1000, *cuda % 1000 / 10) : ""})});
  parts.push_back({"System", joined(", ", {facts.text(fact::os), facts.text(fact::architecture),
                                           facts.text(fact::container), facts.number(fact::wsl) == 1 ? "WSL" : ""})});
  parts.push_back({"Recorded by", joined(" ", {std::string(word(process.format)), facts.text(fact::agent_version)})});
  return without_empty(std::move(parts));
}

std::string not_worth_fixing_sentence(const Finding& finding) {
  std::string gain;  // Outside a loop there is no fix to speak of, and the reason says all.
  if (const Saving* each = finding.main_step_saving(); each != nullptr && finding.weight() >= kMillisecond / 10) {
    gain = fmt::format("A fix would win only about {} a step.", format_duration(each->expected));
  } else if (finding.saving.expected >= kMillisecond / 10) {
    gain = fmt::format("A fix would win only about {}.", format_duration(finding.saving.expected));
  } else if (finding.steps > 0 && !finding.fix.empty()) {
    gain = "A fix would win nothing.";
  }
  const std::string place = joined(", ", {where_phrase(finding), when_phrase(finding)});
  return joined(" ", {fmt::format("{} at {}.", finding.rule, place), finding.what, finding.why, gain});
}

std::vector<std::string> not_seen_sentences(const Report& report) {
  std::vector<std::string> sentences;
  std::string nothing, unrecorded;
  for (const NotSeen& entry : report.not_seen) {
    if (needs_explaining(report, entry)) {
      sentences.push_back(not_seen_sentence(entry));
    } else {
      std::string& list = entry.state == Visibility::nothing_happened ? nothing : unrecorded;
      list = joined("; ", {list, entry.what});
    }
  }
  if (!unrecorded.empty())
    sentences.push_back(fmt::format("Could not see: {}. Nothing suggests that there were any.", unrecorded));
  if (!nothing.empty()) sentences.push_back(fmt::format("Nothing happened in: {}.", nothing));
  return sentences;
}

}  // namespace memtoll
