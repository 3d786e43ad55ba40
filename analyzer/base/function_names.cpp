#include "analyzer/base/function_names.hpp"

namespace memtoll {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

// The length of the symbol that follows the word "operator". Brackets in that symbol must not be counted as nesting.
std::size_t operator_length(std::string_view rest) {
  for (const std::string_view sign : {"()", "[]", "<=>", "<<=", ">>=", "<<", ">>", "<=", ">=", "->", "<", ">", " "}) {
    if (rest.starts_with(sign)) return sign.size();
  }
  return 0;
}

bool opens(char sign) { return sign == '(' || sign == '<' || sign == '[' || sign == '{'; }
bool closes(char sign) { return sign == ')' || sign == '>' || sign == ']' || sign == '}'; }

std::string outside_brackets(std::string_view function) {
  std::string name;
  int depth = 0;
  for (std::size_t at = 0; at < function.size(); ++at) {
    const char sign = function[at];
    if (depth > 0) {
      depth += opens(sign) ? 1 : closes(sign) ? -1 : 0;
      continue;
    }
    const std::string_view rest = function.substr(at);
    if (const std::size_t length = name.ends_with("operator") ? operator_length(rest) : 0) {
      name += rest.substr(0, length);
      at += length - 1;
    } else if (opens(sign)) {
      depth = 1;
      if (starts_with_any(rest, {"{lambda", "<lambda"})) name += "lambda";
    } else if (sign == '$' && rest.starts_with("$_")) {  // Clang's name for a lambda, and then its number.
      name += "lambda";
      at += std::min(rest.find("::"), rest.size()) - 1;
    } else if (!closes(sign)) {
      name += sign;
    }
  }
  return name;
}

// Thrust and CUB put their version into a namespace that no user writes: thrust::THRUST_300001_SM_900_NS::copy.
void drop_version(std::string& name) {
  const std::size_t start = name.find("::");
  const std::size_t end = name.find("_NS::");
  if (start < end && end != std::string::npos && starts_with_any(name, {"thrust::THRUST_", "cub::CUB_"})) {
    name.erase(start, end + 3 - start);
  }
}

}  // namespace

std::string short_name(std::string_view function) {
  std::string name = outside_brackets(function);
  for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) replace_all(name, qualifier, "");
  name.erase(name.find_last_not_of(' ') + 1);
  name.erase(0, name.rfind(' ', name.find("operator")) + 1);  // The return type.
  replace_all(name, "::::", "::");                            // An anonymous namespace.
  replace_all(name, "lambda::operator()", "lambda");
  if (name.starts_with("::")) name.erase(0, 2);
  drop_version(name);
  return name.empty() ? std::string(function) : name;
}

}  // namespace memtoll
