#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>
#include <type_traits>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/pipeline/summary/fields.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "analyzer/trace/records.hpp"

namespace memtoll {
namespace summary {
namespace {

using Json = nlohmann::ordered_json;

template <class T, template <class...> class Template>
constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
constexpr bool kIs<Template<Arguments...>, Template> = true;

// A name in a capture can hold any bytes, and JSON only UTF-8.
Json text_to_json(const std::string& text) {
  Json json = text;
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return json;
  if (json.dump(-1, ' ', false, Json::error_handler_t::ignore) ==
      json.dump(-1, ' ', false, Json::error_handler_t::replace))
    return json;
  std::string hex;
  for (const unsigned char byte : text) hex += fmt::format("{:02x}", byte);
  return {{"hex", hex}};
}

constexpr const char* kLaterSources = "later_sources";

struct Writer : FieldVisitor<Writer> {
  template <class T>
  void operator()(std::string_view name, T& value) {
    object[std::string(name)] = of(value);
  }

  // The first release refuses a source that it does not know, so later ones have a field of their own.
  void operator()(std::string_view name, std::vector<Source>& sources) {
    object[std::string(name)] = Json::array();
    for (Source& source : sources)
      object[source < Source::host_threads ? std::string(name) : kLaterSources].push_back(of(source));
  }

  template <class Enum, class T>
  static Json of(ByWord<Enum, T>& by_word) {
    Writer writer;
    for (std::size_t at = 0; at < by_word.values.size(); ++at) writer(word(static_cast<Enum>(at)), by_word.values[at]);
    return std::move(writer.object);
  }

  template <class T>
  static Json of(T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else if constexpr (std::is_enum_v<T>) {
      return word(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return text_to_json(value);
    } else if constexpr (std::is_same_v<T, Detail>) {
      return std::visit([](auto& detail) { return of(detail); }, value);
    } else if constexpr (std::is_same_v<T, Facts>) {
      return of(value.values);
    } else if constexpr (kIs<T, std::optional>) {
      return value ? of(*value) : Json();
    } else if constexpr (kIs<T, std::vector>) {
      Json array = Json::array();
      for (auto& item : value) array.push_back(of(item));
      return array;
    } else if constexpr (kIs<T, std::map>) {
      Json pairs = Json::array();
      for (auto& [key, item] : value) {
        typename T::key_type copy = key;
        pairs.push_back(Json::array({of(copy), of(item)}));
      }
      return pairs;
    } else {
      Writer writer;
      fields(writer, value);
      return std::move(writer.object);
    }
  }

  Json object = Json::object();
};

[[noreturn]] void refuse(std::string_view problem) {
  throw read::ReadError(
      fmt::format("is a damaged summary: {}. Run `memtoll summarize` on its capture again.", problem));
}

// Checks the invariants that the rest of the program relies on.
bool is_valid(const Interval& span) {
  return -4 * kMaxTime <= span.start && span.start <= span.end && span.end <= 4 * kMaxTime;
}
bool is_valid(const Saving& saving) { return std::min({saving.low, saving.expected, saving.high}) >= 0; }
bool is_valid(const Table& table) {
  return std::ranges::all_of(table.rows, [&](const auto& row) { return row.size() == table.columns.size(); });
}
bool is_valid(const LoopLevel& level) {
  return level.steps > 0 && level.steps <= kMaxTime && level.median_step >= 0 && level.duration >= 0;
}
bool is_valid(const Loop& loop) {
  return is_valid(static_cast<const LoopLevel&>(loop)) && loop.paused >= 0 && loop.paused <= loop.duration &&
         loop.steps_in_each > 0 && std::ranges::all_of(loop.step_times, [](Ns time) { return time >= 0; });
}
bool is_valid(const TimeUse& use) { return std::ranges::min(use.parts.times) >= 0; }
bool is_valid(const Meetings& meetings) {
  const std::size_t count = meetings.kernels.size();
  return meetings.inside_us.size() == count && meetings.spacing_us.size() == count &&
         std::ranges::all_of(meetings.gains, [&](const Meetings::Gains& gains) { return gains.us.size() == count; });
}
bool is_valid(const Summary& summary) { return !summary.processes.empty(); }
bool is_valid(const auto& /*anything_else*/) { return true; }

class Reader : public FieldVisitor<Reader> {
 public:
  Reader(const Json& json, std::string_view name) : json_(json), name_(name) {}

  template <class T>
  void operator()(const char* name, T& value) {
    const auto found = json_.find(name);
    if (found == json_.end()) refuse(fmt::format("`{}` is missing", name));
    Reader(*found, name).into(value);
    if constexpr (std::is_same_v<T, std::vector<Source>>) {
      if (json_.contains(kLaterSources)) {
        T later;
        Reader(json_[kLaterSources], kLaterSources).into(later);
        value.insert(value.end(), later.begin(), later.end());
      }
    }
  }
  void added_later(const char* name, auto& value) {
    if (json_.contains(name)) (*this)(name, value);
  }

  template <class Enum, class T>
  void into(ByWord<Enum, T>& by_word) {
    require(json_.is_object());
    for (std::size_t at = 0; at < by_word.values.size(); ++at) {
      const char* name = words_of(Enum{})[at];
      by_word.values[at] = by_word.absent;
      if (json_.contains(name)) (*this)(name, by_word.values[at]);
    }
  }

  void into(bool& value) {
    require(json_.is_boolean());
    value = json_.get<bool>();
  }

  void into(std::string& text) {
    if (json_.is_string()) {
      text = json_.get_ref<const std::string&>();
      return;
    }
    require(json_.contains("hex") && json_["hex"].is_string());
    const auto& hex = json_["hex"].get_ref<const std::string&>();
    require(hex.size() % 2 == 0);
    for (const char* at = hex.data(); at != hex.data() + hex.size(); at += 2) {
      unsigned char byte = 0;
      require(std::from_chars(at, at + 2, byte, 16).ptr == at + 2);
      text += static_cast<char>(byte);
    }
  }

  void into(Detail& detail) {
    if (json_.is_number_integer()) {
      detail = json_.get<std::int64_t>();
    } else if (json_.is_number() || json_.is_null()) {  // JSON has no NaN.
      detail = json_.is_null() ? std::numeric_limits<double>::quiet_NaN() : json_.get<double>();
    } else {
      into(detail.emplace<std::string>());
    }
  }

  void into(Facts& facts) { into(facts.values); }

  template <class T>
  void into(T& value) {
    if constexpr (std::is_integral_v<T>) {
      value = integer<T>();
    } else if constexpr (std::is_enum_v<T>) {
      const std::optional<T> known =
          json_.is_string() ? from_word<T>(json_.get_ref<const std::string&>()) : std::nullopt;
      require(known.has_value());
      value = *known;
    } else if constexpr (kIs<T, std::optional>) {
      if (!json_.is_null()) into(value.emplace());
    } else if constexpr (kIs<T, std::vector>) {
      require(json_.is_array());
      for (const Json& item : json_) Reader(item, name_).into(value.emplace_back());
    } else if constexpr (kIs<T, std::map>) {
      require(json_.is_array());
      for (const Json& pair : json_) {
        require(pair.is_array() && pair.size() == 2);
        typename T::key_type key{};
        Reader(pair[0], name_).into(key);
        Reader(pair[1], name_).into(value[std::move(key)]);
      }
    } else {
      require(json_.is_object());
      fields(*this, value);
      require(is_valid(value));
    }
  }

 private:
  void require(bool holds) const {
    if (!holds) refuse(fmt::format("`{}` has a value that cannot be", name_));
  }

  // Every signed 64-bit field is a time, and so has a tighter limit.
  template <class T>
  T integer() const {
    constexpr T kMost = std::is_same_v<T, Ns> ? static_cast<T>(kLongest) : std::numeric_limits<T>::max();
    require(json_.is_number_integer());
    if (json_.is_number_unsigned()) {
      require(json_.get<std::uint64_t>() <= static_cast<std::uint64_t>(kMost));
    } else {
      require(json_.get<std::int64_t>() >= std::max<std::int64_t>(std::numeric_limits<T>::min(), -kLongest));
    }
    return json_.get<T>();
  }

  const Json& json_;
  std::string_view name_;
};

// Checks the nesting depth before parsing, so that deeply nested JSON is never built.
bool is_shallow(std::string_view json) {
  constexpr int kDeepest = 64;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < json.size() && depth <= kDeepest; ++at) {
    const char c = json[at];
    if (c == '"') quoted = !quoted;
    if (quoted && c == '\\') ++at;
    if (!quoted) depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
  }
  return depth <= kDeepest;
}

}  // namespace
}  // namespace summary

std::string encode_summary(Summary summary) {
  summary::Writer writer;
  writer.object[std::string(kSummaryKey)] = kSummaryVersion;
  fields(writer, summary);
  return writer.object.dump() + '\n';
}

Summary decode_summary(std::string_view json) {
  using summary::Json;
  if (json.empty()) summary::refuse("it is empty");
  const Json all = summary::is_shallow(json) ? Json::parse(json, nullptr, false) : Json();
  if (!all.is_object()) summary::refuse("its JSON is cut short or malformed");
  summary::Reader reader(all, "processes");
  std::int64_t version = 0;
  reader(std::string(kSummaryKey).c_str(), version);
  if (version > kSummaryVersion) {
    throw read::ReadError(fmt::format(
        "is a summary of format {}, and this memtoll reads up to {}. Use a newer memtoll.", version, kSummaryVersion));
  }
  if (version < 1) summary::refuse("its format has no valid number");
  Summary result{.written_by = {}};
  reader.into(result);
  return result;
}

}  // namespace memtoll
