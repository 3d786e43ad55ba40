#include "analyzer/trace/read/pytorch/copy_kinds.hpp"

#include <algorithm>
#include <cctype>
#include <string>

#include "analyzer/trace/read/json/values.hpp"

namespace memtoll::read {
namespace {

std::string_view after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + mark.size());
}

// From a word, such as "Pageable" or "device_static", or from CUPTI's number.
MemoryKind memory_kind(std::string_view text) {
  using enum MemoryKind;
  constexpr std::array kByNumber{unknown, pageable, pinned, device, array, managed, device, managed};
  if (const std::optional<std::int64_t> number = scaled_integer(text)) {
    return *number >= 0 && *number < std::ssize(kByNumber) ? kByNumber[static_cast<std::size_t>(*number)] : unknown;
  }
  const auto same_letter = [](unsigned char given, char wanted) { return std::tolower(given) == wanted; };
  for (const MemoryKind kind : kByNumber) {
    if (std::ranges::equal(text.substr(0, word(kind).size()), word(kind), same_letter)) return kind;
  }
  return unknown;
}

// From a word such as "HtoD", in which an array counts as the device.
Direction direction_of(std::string_view text) {
  if (text == "9") return Direction::htoh;  // The CUPTI monitor has no word for this one, and writes CUPTI's number.
  std::string letters(text.substr(0, 4));
  std::ranges::replace(letters, 'A', 'D');
  return from_word<Direction>(letters).value_or(Direction::unknown);
}

// Until 2024, traces from ROCm had "CopyHostToDevice", or "Memcpy 1 (0x7f00 -> 0x7e00)" with a hipMemcpyKind.
Direction old_rocm_direction(std::string_view name) {
  if (name.starts_with("CopyHostToDevice")) return Direction::htod;
  if (name.starts_with("CopyDeviceToHost")) return Direction::dtoh;
  if (name.starts_with("CopyDeviceToDevice")) return Direction::dtod;
  return hip_direction(after(name, "Memcpy ").substr(0, 1));
}

}  // namespace

// Kineto puts it all in the name, as in "Memcpy HtoD (Pageable -> Device)". PyTorch's CUPTI monitor uses arguments.
void describe_copy(const TraceEvent& event, Shape& shape) {
  const TraceEvent::Arguments& args = event.args;
  shape.kind = OpKind::copy;
  if (const Direction direction = old_rocm_direction(event.name); direction != Direction::unknown) {
    return set_rocm_direction(shape, direction);
  }
  shape.direction = direction_of(after(event.name, " "));
  if (shape.direction == Direction::unknown) shape.direction = direction_of(args.direction);
  shape.src = memory_kind(args.src_kind.empty() ? after(event.name, "(") : args.src_kind);
  shape.dst = memory_kind(args.dst_kind.empty() ? after(event.name, "-> ") : args.dst_kind);
}

void describe_memset(const TraceEvent& event, Shape& shape) {
  shape.kind = OpKind::memset;
  shape.dst = memory_kind(event.args.dst_kind.empty() ? after(event.name, "(") : event.args.dst_kind);
}

Direction hip_direction(std::string_view number) {
  using enum Direction;
  return number == "0" ? htoh : number == "1" ? htod : number == "2" ? dtoh : number == "3" ? dtod : unknown;
}

void set_rocm_direction(Shape& shape, Direction direction) {
  using enum Direction;
  shape.direction = direction;
  shape.src = direction == dtoh || direction == dtod ? MemoryKind::device : MemoryKind::unknown;
  shape.dst = direction == htod || direction == dtod ? MemoryKind::device : MemoryKind::unknown;
}

}  // namespace memtoll::read
