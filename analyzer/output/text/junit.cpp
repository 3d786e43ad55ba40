// JUnit XML, with one test case for each budget. "Could not tell" is an error, since a skipped test would pass a build.
#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/text.hpp"
#include "analyzer/output/check.hpp"

namespace memtoll::check {
namespace {

std::string xml_escaped(std::string_view text) {
  // XML has no place for the last two, even as references.
  constexpr std::pair<std::string_view, std::string_view> kEscapes[] = {{"&", "&amp;"},
                                                                        {"<", "&lt;"},
                                                                        {">", "&gt;"},
                                                                        {"\"", "&quot;"},
                                                                        {"\xEF\xBF\xBE", "\\ufffe"},
                                                                        {"\xEF\xBF\xBF", "\\uffff"}};
  const std::string clean = printable(text);
  std::string xml;
  for (std::string_view rest = clean; !rest.empty();) {
    const auto* escape = std::ranges::find_if(kEscapes, [&](const auto& one) { return rest.starts_with(one.first); });
    const bool found = escape != std::end(kEscapes);
    xml += found ? escape->second : rest.substr(0, 1);
    rest.remove_prefix(found ? escape->first.size() : 1);
  }
  return xml;
}

std::string xml_escaped(const std::vector<std::string>& lines) {
  std::string xml;
  for (const std::string& line : lines) xml += xml_escaped(line) + '\n';
  return xml;
}

std::string test_case(const Result& result, const BudgetResult& checked) {
  const std::string sentence = xml_escaped(budget_sentence(checked));
  const std::string inside =
      checked.outcome == Outcome::pass
          ? fmt::format("<system-out>{}</system-out>", sentence)
          : fmt::format(R"(<{0} type="{1}" message="{2}">{2}{3}</{0}>)",
                        checked.outcome == Outcome::fail ? "failure" : "error", word(checked.outcome), sentence,
                        '\n' + xml_escaped(budget_details(result, checked)));
  return fmt::format("    <testcase classname=\"memtoll.check\" name=\"{}\" time=\"0\">\n      {}\n    </testcase>\n",
                     word(checked.budget), inside);
}

}  // namespace

std::string render_junit(const Result& result) {
  const auto count = [&](Outcome outcome) {
    return std::ranges::count(result.budgets, outcome, &BudgetResult::outcome);
  };
  const std::string counts = fmt::format(R"(name="memtoll check" tests="{}" failures="{}" errors="{}" time="0")",
                                         result.budgets.size(), count(Outcome::fail), count(Outcome::could_not_tell));
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0} skipped=\"0\">\n", counts);
  for (const BudgetResult& checked : result.budgets) xml += test_case(result, checked);
  return xml +
         fmt::format("    <system-out>{}</system-out>\n  </testsuite>\n</testsuites>\n", xml_escaped(remarks(result)));
}

}  // namespace memtoll::check
