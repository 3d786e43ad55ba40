// The fields of a finding and of its parts, listed once for the report's JSON, for summaries and for redaction.
// The names are promised to users: add fields, and never rename or remove one. Each list starts by binding all members
// of its type, so that it does not compile while one is missing.
#pragma once
#include <concepts>
#include <type_traits>

#include "analyzer/findings/report.hpp"

namespace memtoll {

// A visitor derives from this and defines `operator()(name, value)`. It overrides the kinds that it treats specially.
template <class Visitor>
struct FieldVisitor {
  // A field that the report's JSON shows as null when it is empty or 0.
  void nullable(const char* name, auto& value) { self()(name, value); }
  // A nullable file path. Redaction keeps only its last part.
  void path(const char* name, auto& value) { self().nullable(name, value); }
  // A field that never holds text from a capture, so redaction leaves it alone. All other text is redacted.
  void own_words(const char* name, auto& value) { self()(name, value); }
  // A field that summaries of earlier releases lack.
  void added_later(const char* name, auto& value) { self()(name, value); }
  void summary_only(const char* name, auto& value) { self()(name, value); }
  void report_only(const char* /*name*/, const auto& /*value*/) {}

 private:
  Visitor& self() { return static_cast<Visitor&>(*this); }
};

template <class T, class Type>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Type>;

void fields(auto& field, MaybeConst<Interval> auto& span) {
  auto& [start, end] = span;
  field("start_ns", start);
  field("end_ns", end);
}

void fields(auto& field, MaybeConst<Saving> auto& saving) {
  auto& [low, expected, high] = saving;
  field("low", low);
  field("expected", expected);
  field("high", high);
}

void fields(auto& field, MaybeConst<Frame> auto& frame) {
  auto& [language, function, file, line, module, address] = frame;
  field("language", language);
  field("function", function);
  field.path("file", file);
  field("line", line);
  field.path("module", module);
  field("address", address);
}

void fields(auto& field, MaybeConst<LibraryLine> auto& library) {
  auto& [package, file, line, function] = library;
  field("package", package);
  field.path("file", file);
  field("line", line);
  field("function", function);
}

void fields(auto& field, MaybeConst<Site> auto& site) {
  auto& [file, line, function, module, via, note, stack, library, pooled] = site;
  field.path("file", file);
  field.nullable("line", line);
  field.nullable("function", function);
  field.path("module", module);
  field.nullable("via", via);
  field.nullable("note", note);
  field("stack", stack);
  field.added_later("library", library);
  field.added_later("pooled_ns", pooled);
}

void fields(auto& field, MaybeConst<Table> auto& table) {
  auto& [columns, rows] = table;
  field.own_words("columns", columns);
  field("rows", rows);
}

void fields(auto& field, MaybeConst<Finding> auto& finding) {
  auto& [rule, count, bytes, blocked, waited, processes, spread, span, phase, once, site, other_sites, other_rules,
         range, what, why, fix, price, trap, details, table, library_switch, no_known_fix, former_rules, idle_for_input,
         saving, step_saving, step_time, basis, steps, needs_earlier, suspected] = finding;
  field.own_words("rule", rule);
  field("suspected", suspected);
  field("count", count);
  field("bytes", bytes);
  field("blocked_ns", blocked);
  field("waited_ns", waited);
  field.summary_only("span", span);
  field("saving_ns", saving);
  field.nullable("steps", steps);
  field.added_later("saving_per_step_ns", step_saving);
  field.added_later("mean_step_ns", step_time);
  field.report_only("share_of_step", finding.step_share());
  field.added_later("phase", phase);
  field.added_later("once", once);
  field("needs_other_fixes", needs_earlier);
  field.report_only("processes", processes);
  field.report_only("spread", spread);
  field("site", site);
  field("other_sites", other_sites);
  field.own_words("other_rules", other_rules);
  field.nullable("range", range);
  field("what", what);
  field("why", why);
  field("fix", fix);
  field.nullable("price", price);
  field.nullable("trap", trap);
  field.nullable("basis", basis);
  field.added_later("no_known_fix", no_known_fix);
  Details published = finding.published_details();
  field("details", published);
  if constexpr (requires { finding.set_published_details(published); }) finding.set_published_details(published);
  field.nullable("table", table);
}

void fields(auto& field, MaybeConst<LoopLevel> auto& level) {
  auto& [steps, median_step, start, duration] = level;
  field("steps", steps);
  field("step_ns", median_step);
  field("start_ns", start);
  field("duration_ns", duration);
}

void fields(auto& field, MaybeConst<LargeCost> auto& cost) {
  auto& [phase, purpose, time, calls, api, site] = cost;
  field("phase", phase);
  field("purpose", purpose);
  field("ns", time);
  field("calls", calls);
  field("api", api);
  field("site", site);
}

void fields(auto& field, MaybeConst<NotSeen> auto& entry) {
  auto& [what, sources, state, code, reason, next_step, lost] = entry;
  field("what", what);
  field("sources", sources);
  field("state", state);
  field.own_words("code", code);
  field("reason", reason);
  field("next_step", next_step);
  field("lost", lost);
}

void fields(auto& field, MaybeConst<FailedCalls> auto& calls) {
  auto& [api, code, error, count, site, harmless] = calls;
  field("api", api);
  field("code", code);
  field.nullable("error", error);
  field("count", count);
  field("site", site);
  field("harmless", harmless);
}

}  // namespace memtoll
