// print_sites CAPTURE [API]: prints the location of each call's stack as JSON, one a line. With an API it prints
// that of every stack, called or not, as if it had made that call.
// print_sites --store CAPTURE: stores the names of its frames, and prints how many.
#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>

#include "analyzer/model/sites/locate.hpp"
#include "analyzer/trace/read/read.hpp"
#include "analyzer/trace/symbols/resolve.hpp"

using namespace memtoll;

namespace {

void print(const Trace& trace, StackId stack, NameId api, const std::vector<std::uint64_t>& amounts) {
  const Location location = locate(trace, stack, api);
  const Site& site = location.site;
  nlohmann::json shown = nlohmann::json::array();
  for (const Frame& frame : site.stack) shown.push_back(frame.function);
  const nlohmann::json row{{"stack", stack},
                           {"api", trace.name(api)},
                           {"calls", amounts.size()},
                           {"amounts", amounts},
                           {"file", site.file},
                           {"line", site.line},
                           {"function", site.function},
                           {"module", site.module},
                           {"via", site.via},
                           {"note", site.note},
                           {"key", site_key(site)},
                           {"shown", shown},
                           {"framework", word(location.framework)},
                           {"mpi", location.through_mpi},
                           {"nccl", location.through_nccl}};
  std::puts(row.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace).c_str());
}

void print_called(Trace& trace) {
  std::map<std::pair<StackId, NameId>, std::vector<std::uint64_t>> amounts;
  for (decltype(trace.calls)::Cursor cursor(trace.calls); !cursor.done(); cursor.advance()) {
    amounts[{cursor.peek().stack, cursor.peek().api}].push_back(cursor.peek().amount);
  }
  for (const auto& [origin, each] : amounts) print(trace, origin.first, origin.second, each);
}

void print_all(Trace& trace, const std::string& api) {
  const NameId name = trace.intern(api);
  for (StackId stack = 0; stack < trace.stack_count(); ++stack) print(trace, stack, name, {});
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words.at(0) == "--store") {
    std::printf("%zu\n", resolve_symbols(words.at(1)));
  } else {
    read_capture(words[0], [&](Trace&& trace) { words.size() > 1 ? print_all(trace, words[1]) : print_called(trace); });
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
