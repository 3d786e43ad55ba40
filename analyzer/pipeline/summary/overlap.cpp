#include "analyzer/pipeline/summary/overlap.hpp"

#include <algorithm>

#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

std::size_t state_of(const std::string& name, const std::string& fingerprint) {
  return std::hash<std::string>{}(name + '/' + fingerprint);
}

}  // namespace

std::size_t identity_of(const ProcessSummary& process, std::string file) {
  for (const std::string_view key : {fact::host, fact::pid, fact::time_origin_ns, fact::rank})
    file += '\n' + process.facts.text(key);
  return std::hash<std::string>{}(file);
}

void Overlap::prefer_summaries(Inputs& inputs) {
  if (inputs.files.empty() || inputs.summaries.empty()) return;
  std::vector<std::size_t> covered;
  inputs.summaries.for_each([&](const std::filesystem::path& file) {
    const Summary summary = load_summary(file);
    if (summary.written_by == MEMTOLL_VERSION) covered.push_back(state_of(summary.capture, summary.fingerprint));
  });
  std::ranges::sort(covered);
  std::erase_if(inputs.files, [&](const std::filesystem::path& file) {
    return std::ranges::binary_search(covered, state_of(file.filename(), fingerprint_of(file)));
  });
}

void Overlap::read_from_capture(const ProcessSummary& process) {
  read_.insert(identity_of(process, std::filesystem::path(process.path).filename()));
  read_.insert(identity_of(process, fingerprint_of(process.path)));
}

bool Overlap::was_read(const Summary& summary, const Report& one) const {
  if (read_.empty()) return false;
  const ProcessSummary process = one.processes.front();
  return read_.contains(identity_of(process, summary.capture)) ||
         read_.contains(identity_of(process, summary.fingerprint));
}

}  // namespace memtoll
