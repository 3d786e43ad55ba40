#include "analyzer/output/json/values.hpp"

#include "analyzer/findings/fields.hpp"

namespace memtoll {
namespace {

Json value_of(const CopyTotal& total) { return {{"copies", total.copies}, {"bytes", total.bytes}}; }

Json value_of(const UmTotals& um) {
  Json by_cause = Json::object();
  for (const auto& [cause, bytes] : um.bytes_by_cause) by_cause[std::string(word(cause))] = bytes;
  return {{"htod_bytes", or_null(um.htod_bytes)},
          {"dtoh_bytes", or_null(um.dtoh_bytes)},
          {"gpu_faults", or_null(um.gpu_faults)},
          {"cpu_faults", or_null(um.cpu_faults)},
          {"htod_migrations", or_null(um.htod_migrations)},
          {"dtoh_migrations", or_null(um.dtoh_migrations)},
          {"bytes_by_cause", by_cause}};
}

Json value_of(const Frame& frame) {
  return {{"file", or_null(frame.file)},
          {"line", or_null(frame.line)},
          {"function", or_null(frame.function)},
          {"module", or_null(frame.module)},
          {"language", word(frame.language)}};
}

Json value_of(const Spread& spread) {
  const auto point = [](const Spread::Point& at) {
    return Json{{"ns", at.time}, {"rank", or_null(at.who.rank)}, {"pid", or_null(at.who.pid)}};
  };
  return {{"least", point(spread.least)}, {"median", point(spread.median)}, {"most", point(spread.most)}};
}

Json value_of(const FindingSpread& spread) {
  return {{"blocked", value_of(spread.blocked)},
          {"held", value_of(spread.held)},
          {"saving", value_of(spread.saving)},
          {"ranks", or_null(spread.ranks)},
          {"rank_list", or_null(spread.rank_list)}};
}

Json value_of(const std::map<std::string, Detail>& details) {
  Json json = Json::object();
  for (const auto& [key, detail] : details)
    json[key] = std::visit([](const auto& value) { return Json(value); }, detail);
  return json;
}

template <class T>
Json value_of(const T& value);

struct ReportFields : FieldVisitor<ReportFields> {
  void operator()(const char* name, const auto& value) { object[name] = value_of(value); }
  void nullable(const char* name, const auto& value) { object[name] = or_null(value); }
  void nullable(const char* name, const Table& table) { object[name] = table.rows.empty() ? Json() : value_of(table); }
  void report_only(const char* name, const auto& value) { (*this)(name, value); }
  void summary_only(const char* /*name*/, const auto& /*value*/) {}

  Json object = Json::object();
};

template <class T>
Json value_of(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return word(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? value_of(*value) : Json();
  } else if constexpr (std::ranges::range<T>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(value_of(item));
    return array;
  } else {
    ReportFields visitor;
    fields(visitor, value);
    return std::move(visitor.object);
  }
}

}  // namespace

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json or_null(std::uint64_t number) { return number == 0 ? Json() : Json(number); }

Json json_of(const Saving& saving) { return value_of(saving); }
Json json_of(const std::optional<LibraryLine>& library) { return value_of(library); }
Json json_of(const Finding& finding) { return value_of(finding); }
Json json_of(const std::vector<Finding>& findings) { return value_of(findings); }
Json json_of(const std::vector<NotSeen>& entries) { return value_of(entries); }
Json json_of(const std::vector<FailedCalls>& calls) { return value_of(calls); }

Json json_of(const std::vector<LargeCost>& costs) { return value_of(costs); }

Json json_of(const std::optional<Loop>& loop) {
  if (!loop) return {};
  Json nested;
  const auto wrap_in = [&](const LoopLevel& level) {
    Json outer = value_of(level);
    outer["inner"] = std::move(nested);
    nested = std::move(outer);
  };
  std::for_each(loop->inner.rbegin(), loop->inner.rend(), wrap_in);
  wrap_in(*loop);
  return nested;
}

Json json_of(const TimeParts& parts) {
  Json list = Json::array();
  for (std::size_t at = 0; at < parts.times.size(); ++at)
    list.push_back({{"name", word(static_cast<TimePart>(at))}, {"ns", parts.times[at]}});
  return list;
}

Json json_of(const Totals& totals) {
  Json json = value_of(totals.all);
  for (std::size_t at = 0; at < totals.by_direction.size(); ++at) {
    const auto direction = static_cast<Direction>(at);
    if (direction == Direction::unknown && totals.by_direction[at].copies == 0) continue;
    json["by_direction"][std::string(word(direction))] = value_of(totals.by_direction[at]);
  }
  json["by_memory_kind"] = Json::object();
  for (const auto& [kinds, total] : totals.by_memory_kind) {
    json["by_memory_kind"][std::string(word(kinds.first)) + "->" + std::string(word(kinds.second))] = value_of(total);
  }
  json["pageable_copies"] = totals.pageable_copies;
  json["unknown_kind_copies"] = copies_of_unknown_kind(totals);
  json["kernels"] = totals.kernels;
  json["memsets"] = totals.memsets;
  json["api_calls"] = totals.calls;
  json["um"] = value_of(totals.um);
  return json;
}

Json brief_json_of(const std::vector<NotSeen>& gaps) {
  Json array = Json::array();
  for (const NotSeen& gap : gaps) {
    array.push_back({{"code", gap.code}, {"what", gap.what}, {"reason", gap.reason}, {"next_step", gap.next_step}});
  }
  return array;
}

std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', true, Json::error_handler_t::replace); }

}  // namespace memtoll
