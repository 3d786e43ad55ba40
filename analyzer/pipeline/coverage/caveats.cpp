#include "analyzer/pipeline/coverage/caveats.hpp"

#include <fmt/core.h>

#include "analyzer/pipeline/coverage/coverage.hpp"
#include "analyzer/pipeline/coverage/wording.hpp"
#include "analyzer/trace/trace.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::coverage {
namespace {

const char* remedy(Source source) {
  switch (source) {
    case Source::stacks:
      return "For Python's lines, record under a standard build of CPython that the agent knows.";
    case Source::api_calls:
      return "Record before any other profiler, such as torch.profiler, first starts.";
    case Source::host_threads:
      return "If a sandbox refused a call, record outside it. If there was too much to keep, record a shorter part.";
    default:
      return "Run `memtoll doctor`, and try another CUPTI through MEMTOLL_CUPTI.";
  }
}

NotSeen in_part(Source source, std::string_view detail) {
  return {.what = "part of the " + name_sources({source}),
          .sources = {source},
          .code = fmt::format("{}_in_part", word(source)),
          .reason = with_detail(source == Source::host_threads ? "The agent could not record all of it."
                                                               : "The agent could not record all of them in full.",
                                detail),
          .next_step = remedy(source)};
}

NotSeen untested(std::int64_t version) {
  return {.what = "what is new in this CUPTI",
          .code = "cupti_untested",
          .reason = fmt::format("CUPTI {}.{} is newer than the agent, which read its records as those of the releases "
                                "that it knows. New kinds of call or copy may be missing.",
                                version / 10000, version / 100 % 100),
          .next_step = "Update memtoll, and record again."};
}

}  // namespace

// If CUPTI is newer than the agent, a source's detail ends with a sentence that says so. Nothing is known to be missing
// then, so that entry names no source.
std::vector<NotSeen> caveats(const Trace& trace) {
  const std::int64_t version = trace.facts.number(fact::cupti_version).value_or(0);
  const std::string newer = fmt::format("CUPTI {} is newer than this memtoll.", version);
  std::vector<NotSeen> entries;
  for (const Source source : all_sources()) {
    if (!trace.source(source).recorded()) continue;
    std::string_view detail = trace.source(source).detail;
    if (detail.ends_with(newer)) {
      entries.push_back(untested(version));
      detail.remove_suffix(newer.size());
      if (detail.ends_with(' ')) detail.remove_suffix(1);
    }
    if (!detail.empty()) entries.push_back(in_part(source, detail));
  }
  return entries;
}

}  // namespace memtoll::coverage
