#include "analyzer/output/redact/redactor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/findings/fields.hpp"
#include "analyzer/output/redact/shapes.hpp"
#include "memtoll/facts.hpp"
#include "reports/rule.hpp"

namespace memtoll {
namespace {

using redact::kPath;

constexpr std::string_view kUser = "<user>";
constexpr std::string_view kArgument = "<argument>";
constexpr std::size_t kQuotedCommand = 120;  // "Not seen" cuts a command there.
constexpr std::size_t kLongestFigure = 5;    // A number up to this long could as well be a line or a count.

std::vector<std::string_view> pieces(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> all;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    end = std::min(text.find_first_of(separators, at), text.size());
    if (end > at) all.push_back(text.substr(at, end - at));
  }
  return all;
}

bool is_figure(std::string_view word) {
  return word.size() <= kLongestFigure && word.find_first_not_of("0123456789.-") == std::string_view::npos;
}

// Finds the program in a command line. Spaces separate the words, but can also be in the program's folder, as in
// "/data/Acme Corp/venv/bin/python train.py". So the program ends at the first file name that is a prefix of the
// executable's name, as python is of python3.12.
std::string_view program_of(std::string_view command, std::string_view executable) {
  const std::string_view first = command.substr(0, command.find(' '));
  if (executable.empty()) return first;
  if (command.starts_with(executable) && (command.size() == executable.size() || command[executable.size()] == ' '))
    return command.substr(0, executable.size());
  if (base_name(first) == first) return first;
  for (const std::string_view word : pieces(command, " ")) {
    const std::string_view name = base_name(word);
    if (!name.empty() && name != word && base_name(executable).starts_with(name))
      return command.substr(0, word.data() + word.size() - command.data());
  }
  return {};
}

struct CommandLine {
  std::string_view program;
  std::string_view script;  // The script or module that an interpreter runs.
  bool is_module = false;
  std::vector<std::string_view> arguments;

  CommandLine(std::string_view command, std::string_view executable) : program(program_of(command, executable)) {
    command.remove_prefix(program.size());
    if (program.empty()) program = executable;  // Where its end is unknown, the whole command counts as arguments.
    bool interprets = starts_with_any(base_name(program), {"python", "julia", "pypy"});
    std::string_view previous;
    for (const std::string_view word : pieces(command, " \t\r\n")) {
      if (word == "-c" || word == "-e") interprets = false;
      if (interprets && (previous == "-m" || word.ends_with(".py") || word.ends_with(".jl"))) {
        script = word;
        is_module = previous == "-m";
        interprets = false;
      } else if (!interprets || word != "-m") {
        arguments.push_back(word);
        if (word.starts_with("--") && !base_name(program).starts_with("julia")) interprets = false;
      }
      previous = word;
    }
  }

  std::string hidden() const {
    std::string text(base_name(program));
    if (!script.empty()) text += fmt::format("{} {}", is_module ? " -m" : "", base_name(script));
    return arguments.empty() ? text : text + " <arguments>";
  }
};

}  // namespace

Redactor::Redactor() {
  const auto add = [&](std::string_view text) {
    for (const std::string_view word : pieces(text, " \n.,:;()[]`*\"/#|=")) common_.add(word, "");
  };
  for (const Rule& rule : all_rules()) add(explanation_of(rule.id));
  add("argument arguments address domain path user host");
  add("cuda cupti nvtx nvidia nccl mpi rank ranks straggler process processes pytorch torch jax cupy numba julia");
  add("linux ubuntu debian docker root");
}

void Redactor::learn_word(std::string_view word, std::string_view replacement) {
  if (word.size() < 2 || is_figure(word) || common_.contains(word)) return;
  (replacement == kArgument || replacement == kPath ? values_ : names_).add(word, replacement);
}

void Redactor::learn_host(std::string_view host) {
  if (host.empty() || hosts_.contains(host)) return;
  const std::string name = fmt::format("<host-{}>", ++host_count_);
  hosts_.add(host, name);
  learn_word(host, name);
  const std::size_t dot = host.find('.');
  if (dot == std::string_view::npos) return;
  learn_word(host.substr(0, dot), name);
  if (contains(host.substr(dot + 1), ".")) learn_word(host.substr(dot + 1), "<domain>");
}

void Redactor::learn_folders(std::string_view path) {
  // A sentence names a file by what follows its last slash, which in a URL can be a piece of the query.
  if (redact::has_url(path)) return learn_word(base_name(path), kPath);
  constexpr std::array<std::string_view, 8> kHomes{"home", "homes", "Users", "users", "user", "u", "scratch", "people"};
  const std::vector<std::string_view> parts = pieces(path, "/\\");
  for (std::size_t at = 0; at + 1 < parts.size(); ++at) {
    if (std::ranges::count(kHomes, parts[at]) == 0) continue;
    const std::string_view next = parts[at + 1];  // A folder may come first, as in /global/homes/a/alice.
    if ((next.size() == 1 || next == "users" || next == "home") && at + 2 < parts.size()) ++at;
    if (!redact::is_code_file(parts[at + 1])) learn_word(parts[at + 1], kUser);
    break;
  }
  // A space or a bracket in a folder's name would split the path in two, so a plain folder is substituted first.
  const std::string_view folder = path.substr(0, path.size() - base_name(path).size());
  if (folder.find_first_of(redact::kBreaks) != std::string_view::npos) paths_.add(folder, "/_/");
}

void Redactor::learn_path(std::string_view path) {
  learn_folders(path);
  if (redact::is_code_file(path) || redact::has_url(path)) return;
  if (path.find_first_of(redact::kBreaks) != std::string_view::npos) paths_.add(path, "/_/_");
  if (contains(base_name(path), ".")) learn_word(base_name(path), kPath);
  learn_word(path, kPath);
}

void Redactor::learn_argument(std::string_view argument) {
  if (argument.starts_with('-')) {
    // A flag's name is kept, since advice names flags too. Its value can be joined to it, as in -pSECRET.
    const std::size_t equals = argument.find('=');
    if (equals == std::string_view::npos && argument.starts_with("--")) return;
    argument.remove_prefix(equals != std::string_view::npos ? equals + 1 : std::min<std::size_t>(2, argument.size()));
  }
  const std::string separators = std::string("=,;:@'\"()[]{}") + (redact::has_url(argument) ? "?&#|<>`" : "");
  for (const std::string_view part : pieces(argument, separators)) {
    if (redact::is_code_file(part) || part.find_first_of("/\\") != std::string_view::npos) {
      learn_path(part);
    } else if (part.size() > 2) {
      learn_word(part, kArgument);
    }
    // A program names its ranges after the last part alone, as with "acme/llama" or "night.yaml".
    const std::string_view last = base_name(part.substr(0, part.find_last_not_of("/\\") + 1));
    if (redact::is_code_file(last)) continue;
    for (const std::string_view name : {last, last.substr(0, last.rfind('.'))}) {
      if (name.size() > 2) learn_word(name, kArgument);
    }
  }
}

void Redactor::learn(const Facts& facts) {
  const std::string command = facts.text(fact::command), executable = facts.text(fact::executable);
  learn_host(facts.text(fact::host));
  learn_folders(executable);
  learn_folders(facts.text(fact::cupti_path));
  const CommandLine line(command, executable);
  learn_folders(line.program);
  learn_folders(line.script);
  for (const std::string_view name : {base_name(line.program), base_name(line.script)}) values_.add(name, name);
  for (const std::string_view argument : line.arguments) learn_argument(argument);
  if (!line.arguments.empty()) commands_.add('`' + command.substr(0, kQuotedCommand), '`' + line.hidden());
}

void Redactor::learn(const Stack& stack) {
  for (const Frame& frame : stack) {
    learn_folders(frame.file);
    learn_folders(frame.module);
  }
}

void Redactor::learn(const Site& site) {
  learn_folders(site.file);
  learn_folders(site.module);
  learn(site.stack);
  // The code's own names stay, so `train.py --mode train` must not cost the report its "train.py:88".
  const auto keep = [&](const auto& place) {
    for (const std::string_view name : {base_name(place.file), std::string_view(place.function)}) {
      values_.add(name, name);
    }
  };
  keep(site);
  if (site.library) {
    learn_folders(site.library->file);
    keep(*site.library);
    values_.add(site.library->package, site.library->package);
  }
  for (const Frame& frame : site.stack) keep(frame);
}

void Redactor::learn(const Trace& trace) {
  for (StackId id = 1; id < trace.stack_count(); ++id) learn(trace.stack(id));
}

void Redactor::learn(const Report& report) {
  for (const auto* findings : {&report.findings, &report.not_worth_fixing}) {
    for (const Finding& finding : *findings) {
      learn(finding.site);
      for (const Site& site : finding.other_sites) learn(site);
      const auto file = finding.details.find("file");
      if (file == finding.details.end()) continue;
      if (const auto* path = std::get_if<std::string>(&file->second)) learn_path(*path);
    }
  }
  for (const FailedCalls& calls : report.failed_calls) learn(calls.site);
  for (const LargeCost& cost : report.time.large_costs) learn(cost.site);
  for (const ProcessSummary& process : report.processes) {
    learn(process.facts);
    learn_path(process.path);
  }
}

void Redactor::learn_this_machine() {
  std::array<char, 256> name{};
  if (gethostname(name.data(), name.size() - 1) == 0) learn_word(name.data(), "<host>");
  for (const char* variable : {"USER", "LOGNAME", "SUDO_USER"}) {
    if (const char* user = std::getenv(variable)) learn_word(user, kUser);
  }
}

std::string Redactor::text(std::string_view text) const {
  return values_.replace_in(names_.replace_in(redact::hide_shapes(paths_.replace_in(commands_.replace_in(text)))));
}

std::string Redactor::host(const std::string& name) const { return hosts_.replace_in(name); }

std::string Redactor::code_file(std::string_view path) const {
  return redact::has_url(path) ? std::string(kPath) : text(base_name(path));
}

void Redactor::hide(std::string& text) const { text = this->text(text); }

void Redactor::hide(Facts& facts) const {
  const std::string executable = facts.text(fact::executable);
  std::erase_if(facts.values, [](const auto& entry) { return entry.first == fact::uuid; });
  for (auto& [key, value] : facts.values) {
    if (key == fact::host) {
      value = host(value);
    } else if (key == fact::command) {
      value = text(CommandLine(value, executable).hidden());
    } else if (key == fact::executable || key == fact::cupti_path) {
      value = code_file(value);
    } else if (!facts.number(key)) {
      hide(value);
    }
  }
}

// Hides each text in a finding or one of its parts.
struct Redactor::Fields : FieldVisitor<Fields> {
  explicit Fields(const Redactor& owner) : redactor(owner) {}

  void path(const char* /*name*/, std::string& path) const { path = redactor.code_file(path); }
  void own_words(const char* /*name*/, const auto& /*value*/) {}

  void operator()(const char* /*name*/, std::map<std::string, Detail>& details) {
    for (auto& [key, detail] : details) {
      if (auto* words = std::get_if<std::string>(&detail)) *words = key == "file" ? kPath : redactor.text(*words);
    }
  }

  template <class T>
  void operator()(const char* name, T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      redactor.hide(value);
    } else if constexpr (std::ranges::range<T>) {
      for (auto& item : value) (*this)(name, item);
    } else if constexpr (requires { value.has_value(); }) {
      if (value) (*this)(name, *value);
    } else if constexpr (!std::is_scalar_v<T>) {
      fields(*this, value);
    }
  }

  const Redactor& redactor;
};

void Redactor::redact(Report& report) {
  learn(report);
  learn_this_machine();
  report.processes.edit([&](ProcessSummary& process) {
    process.path = kPath;
    hide(process.facts);
    for (auto& [number, facts] : process.devices) hide(facts);
  });
  if (report.straggler) report.straggler->host = host(report.straggler->host);
  Fields hide_fields(*this);
  hide_fields("findings", report.findings);
  hide_fields("not_worth_fixing", report.not_worth_fixing);
  hide_fields("failed_calls", report.failed_calls);
  hide_fields("large_costs", report.time.large_costs);
  for (NotSeen& entry : report.not_seen) {
    // Nothing was learned from these files, so no part of their names is known to be safe.
    if (entry.code == gap_code::unreadable_capture)
      entry.reason = "The report without --redact gives the names and causes.";
    fields(hide_fields, entry);
    // Scripts match on the code, so arguments are not hidden in it.
    entry.code = names_.replace_in(redact::hide_shapes(entry.code));
  }
  for (std::string& note : report.notes) hide(note);
  decltype(report.costs.apis) apis;
  for (const auto& [api, cost] : report.costs.apis) apis.emplace(text(api), cost);
  report.costs.apis = std::move(apis);
}

}  // namespace memtoll
