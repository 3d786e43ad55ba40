#include "analyzer/model/sites/via.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "analyzer/base/function_names.hpp"
#include "analyzer/model/sites/julia.hpp"

namespace memtoll::sites {
namespace {

std::string_view identifier_after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + marker.size());
  const auto end = std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  return {text.begin(), end};
}

// PyTorch joins an operator and its overload with an underscore: add__Tensor, to_dtype_layout.
std::string_view without_overload(std::string_view name) {
  for (std::size_t at = name.find('_', 1); at != std::string_view::npos; at = name.find('_', at + 1)) {
    const std::string_view rest = name.substr(at);
    const bool overload = starts_with_any(rest, {"_dtype", "_device", "_dim_"}) || rest == "_dim" || rest == "_other" ||
                          rest == "_out" || rest == "_int" || rest == "_self";
    if (overload || starts_word_after(rest, "_")) return name.substr(0, at);
  }
  return name;
}

// Maps the internal name of a tensor's Python operator to what a user writes.
std::string_view as_written(std::string_view binding) {
  if (binding == "float_scalar") return "float()";
  if (binding == "integral_scalar" || binding == "index_scalar") return "int()";
  if (binding == "bool_scalar" || binding == "is_nonzero") return "bool()";
  return binding == "getitem" || binding == "setitem" ? "[]" : binding;
}

std::string_view message_operation(const Frame& frame) {
  std::string_view function = frame.function;
  if (function.starts_with("PMPI_") || starts_word_after(function, "pnccl")) function.remove_prefix(1);
  return function.starts_with("MPI_") || starts_word_after(function, "nccl") ? identifier_after(function, "") : "";
}

bool is_wrapper(std::string_view function) {
  return starts_with_any(function, {"_", "<", "decorate", "reraise_", "cache_miss"}) || contains(function, "wrap") ||
         function == "inner" || function == "call";
}

// Cython puts the length before each part of a name. The last part of its wrapper for a Python function is that
// function's name: __pyx_pw_4cupy_5_core_4core_13_ndarray_base_161get. There the number is only a counter.
std::string_view cython_function(std::string_view symbol) {
  if (!starts_with_any(symbol, {"__pyx_pw_", "__pyx_pf_"})) return {};
  symbol = identifier_after(symbol, "");
  symbol.remove_prefix(std::string_view("__pyx_pw_").size());
  for (;;) {
    std::size_t length = 0;
    const auto digits = std::from_chars(symbol.data(), symbol.data() + symbol.size(), length).ptr - symbol.data();
    symbol.remove_prefix(digits);
    // An ending such as _2d is too short to be another part.
    const bool more = digits > 0 && length < symbol.size() && symbol[length] == '_' && length + 3 < symbol.size() &&
                      symbol[length + 1] >= '0' && symbol[length + 1] <= '9';
    if (!more) return is_wrapper(symbol) ? "" : symbol;
    symbol.remove_prefix(length + 1);
  }
}

// What the caller's language calls a native function. Empty if its author never sees that function.
std::string name_for(Language caller, const Frame& frame, Owner owner) {
  const std::string name = short_name(frame.function);
  if (name.starts_with("__pyx_") || name.starts_with("__Pyx_")) return std::string(cython_function(name));
  const bool is_internal = contains(name, "::") || owner == Owner::framework;
  return caller == Language::python && is_internal ? "" : name;
}

}  // namespace

std::string_view torch_operation(std::string_view function) {
  if (function.starts_with("aten::")) return identifier_after(function, "aten::");
  if (function.starts_with("at::_ops::")) return without_overload(identifier_after(function, "at::_ops::"));
  if (function.starts_with("torch::autograd::generated::")) return identifier_after(function, "generated::");
  if (contains(function, "torch::autograd::")) return as_written(identifier_after(function, "THPVariable_"));
  return {};
}

bool is_operation(const Frame& frame) {
  return !torch_operation(frame.function).empty() || !message_operation(frame).empty();
}

std::string operation_of(std::span<const Frame> beneath, std::span<const Owner> owners, Language caller) {
  if (caller == Language::julia) {
    if (std::string operation = julia_operation(beneath); !operation.empty()) return operation;
  }
  std::string known;    // An operation of PyTorch, MPI or NCCL.
  std::string python;   // A library's Python function.
  std::string library;  // A library's native function.
  // The outermost frame of each kind is the one that the user called.
  for (std::size_t index = 0; index < beneath.size(); ++index) {
    const Frame& frame = beneath[index];
    if (owners[index] == Owner::system || frame.function.empty()) continue;
    if (frame.language == Language::python) {
      if (!is_wrapper(frame.function)) python = frame.function;
    } else if (const std::string_view operation = torch_operation(frame.function); !operation.empty()) {
      known = operation;
    } else if (const std::string_view message = message_operation(frame); !message.empty()) {
      known = message;
    } else if (std::string name = name_for(caller, frame, owners[index]); !name.empty()) {
      library = std::move(name);
    }
  }
  return !known.empty() ? known : !python.empty() ? python : library;
}

}  // namespace memtoll::sites
