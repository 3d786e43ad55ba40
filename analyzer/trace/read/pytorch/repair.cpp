#include "analyzer/trace/read/pytorch/repair.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace memtoll::read {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kSeparators = " \t\r\n,";

std::string_view trim_front(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

std::string_view trim_back(std::string_view text, std::string_view letters) {
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

// The length of the event that `text` starts with. Its braces may not pair up, so the start of the next event counts
// as its end too.
std::optional<std::size_t> event_length(std::string_view text) {
  std::ptrdiff_t depth = 0;
  for (std::size_t at = 0; (at = text.find_first_of("{}", at)) != kNowhere; ++at) {
    depth += text[at] == '{' ? 1 : -1;
    if (text[at] == '{') continue;
    const std::string_view next = trim_front(text.substr(at + 1), kSeparators);
    if (next.starts_with(']') && depth <= 0) return at + 1;
    if (!next.starts_with('{')) continue;
    const std::string_view key = trim_front(next.substr(1), kSpace);
    if (key.starts_with("\"ph\"") || key.starts_with("\"name\"") || (depth <= 0 && key.starts_with('"'))) return at + 1;
  }
  return std::nullopt;
}

struct Key {
  std::string_view name;
  std::string_view before;  // The text up to its opening quote.
  std::string_view after;   // The text after its colon.
};

// The first `"name":` in the text that `wanted` accepts.
template <class Wanted>
std::optional<Key> find_key(std::string_view text, Wanted&& wanted) {
  for (std::size_t open = text.find('"'), close = 0; open != kNowhere; open = close) {
    close = text.find('"', open + 1);
    if (close == kNowhere) break;
    const std::string_view name = text.substr(open + 1, close - open - 1);
    const std::string_view rest = trim_front(text.substr(close + 1), kSpace);
    if (rest.starts_with(':') && wanted(name)) return Key{name, text.substr(0, open), rest.substr(1)};
  }
  return std::nullopt;
}

// Calls `visit(key, value)` for each such key. A value is all the text up to the next one.
template <class Wanted, class Visit>
void for_each_member(std::string_view text, Wanted wanted, const Visit& visit) {
  for (std::optional<Key> key = find_key(text, wanted); key;) {
    const std::optional<Key> next = find_key(key->after, wanted);
    visit(key->name, trim_back(trim_front(next ? next->before : key->after, kSpace), " \t\r\n,}"));
    key = next;
  }
}

bool is_event_key(std::string_view key) {
  constexpr std::array kKeys{"ph", "cat", "name", "pid", "tid", "ts", "dur", "args"};
  return std::ranges::find(kKeys, key) != kKeys.end();
}

class Repair {
 public:
  explicit Repair(Scanner& json) : json_(json) {}

  TraceEvent read(std::string_view text) {
    // The arguments come last. What they hold, such as a "name", is not the event's own.
    const std::optional<Key> arguments = find_key(text, [](std::string_view key) { return key == "args"; });
    std::string_view category;
    const auto is_new_key = [has_name = false](std::string_view key) mutable {
      return is_event_key(key) && (key != "name" || !std::exchange(has_name, true));  // A name may itself hold JSON.
    };
    for_each_member(arguments ? arguments->before : text, is_new_key,
                    [&](std::string_view key, std::string_view value) {
                      set(key == "cat" ? category : *event_.field(key), key == "name" ? value : first_value(value));
                    });
    event_.category = category_of(category);
    if (arguments && event_.category != Category::python) read_arguments(arguments->after);
    return valid_ ? event_ : TraceEvent{};
  }

 private:
  // Drops the members that follow a value but are not needed.
  static std::string_view first_value(std::string_view text) {
    const std::optional<Key> next = find_key(text, [](std::string_view) { return true; });
    return next ? trim_back(next->before, kSeparators) : text;
  }

  void read_arguments(std::string_view text) {
    const auto any = [](std::string_view) { return true; };
    for_each_member(text, any, [&](std::string_view key, std::string_view value) {
      if (key == "ph") valid_ = false;  // The end of this event is missing, and another one follows.
      if (std::string_view* field = event_.args.field(key); field != nullptr && field->empty()) set(*field, value);
      if (key != "grid" && key != "block") return;
      for (std::string_view& size : key == "grid" ? event_.args.grid : event_.args.block) {
        value = trim_front(value, " \t\r\n,[");
        size = value.substr(0, value.find_first_not_of("0123456789"));
        value.remove_prefix(size.size());
      }
    });
  }

  void set(std::string_view& field, std::string_view value) {
    valid_ &= field.empty();
    const bool quoted = value.size() > 1 && value.starts_with('"') && value.ends_with('"');
    valid_ &= quoted || value.find('"') == kNowhere;
    field = quoted ? json_.unescaped(value.substr(1, value.size() - 2)) : value;
  }

  Scanner& json_;
  TraceEvent event_;
  bool valid_ = true;
};

}  // namespace

TraceEvent scan_malformed_event(Scanner& json) { return Repair(json).read(json.take_text(event_length)); }

}  // namespace memtoll::read
