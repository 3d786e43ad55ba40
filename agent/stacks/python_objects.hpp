// Reads CPython's frames, code objects and strings, either in place or from copies.
#pragma once
#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "stacks/hash_table.hpp"
#include "stacks/python_layout.hpp"
#include "stacks/python_line_table.hpp"
#include "stacks/utf8.hpp"

namespace memtoll::stacks {

using Address = std::uintptr_t;

struct PythonLine {
  std::string function;
  std::string file;
  int line = 0;

  std::uint64_t hash() const {
    const std::hash<std::string> hash_text;
    return mix(mix(mix(0, hash_text(file)), hash_text(function)), line);
  }
};

struct PythonFrame {
  Address address = 0;
  Address code = 0;
  int offset = 0;  // Of the current instruction, in bytes.

  bool operator==(const PythonFrame&) const = default;
};

// `Memory` has a function copy(to, from, bytes). If that is safe for any address, then so is everything here: no loop
// and no allocation trusts a value that it has read.
template <class Memory>
class PythonObjects {
 public:
  PythonObjects(const PythonLayout& layout, Address code_type, Memory& memory)
      : layout_(layout), code_type_(code_type), memory_(memory) {}

  template <class T>
  T read(Address object, std::ptrdiff_t offset) const {
    T value;
    memory_.copy(&value, object + offset, sizeof value);
    return value;
  }

  // Calls `visit(const PythonFrame&)` for the frames of a PyThreadState, innermost first. It reads no code object.
  template <class Visit>
  void walk(Address thread, Visit visit) const {
    auto frame = read<Address>(thread, layout_.thread_frame);
    if (frame != 0 && layout_.cframe_frame != Layout::kAbsent) frame = read<Address>(frame, layout_.cframe_frame);
    for (int frames = 0, shims = 0; frame != 0 && frames < kMaxFrames && shims < 2 * kMaxFrames;
         frame = read<Address>(frame, layout_.frame_previous)) {
      const bool is_shim =
          layout_.frame_owner != Layout::kAbsent && read<char>(frame, layout_.frame_owner) >= kFirstShimOwner;
      ++(is_shim ? shims : frames);
      if (is_shim) continue;
      const Address code = read<Address>(frame, layout_.frame_code) & ~kTagBits;
      visit(PythonFrame{frame, code, instruction_offset(frame, code)});
    }
  }

  // The functions below this one need a frame for which it is true.
  bool has_code(const PythonFrame& frame) const {
    return frame.code != 0 && read<Address>(frame.code, Layout::object_type) == code_type_;
  }

  // A hash of the frame's code object and current instruction.
  std::uint64_t hash(const PythonFrame& frame) const {
    return mix(mix(0, frame.code), std::rotl(identity(frame.code), 32) ^ static_cast<std::uint32_t>(frame.offset));
  }

  // Python's own tracebacks also leave out frames that have not started, such as the helper frame under a call of
  // __init__.
  bool has_started(const PythonFrame& frame) const {
    if (layout_.code_first_traceable == Layout::kAbsent) return true;
    return read<char>(frame.address, layout_.frame_owner) == kOwnedByGenerator ||
           frame.offset >= std::int64_t{2} * read<int>(frame.code, layout_.code_first_traceable);
  }

  PythonLine describe(const PythonFrame& frame) const {
    const auto lines = read<Address>(frame.code, layout_.code_lines);
    std::vector<std::uint8_t> table(std::min(read<std::size_t>(lines, Layout::object_length), kMaxLineTable));
    if (!table.empty()) memory_.copy(table.data(), lines + Layout::bytes_data, table.size());
    return {.function = text(read<Address>(frame.code, layout_.code_name)),
            .file = text(read<Address>(frame.code, layout_.code_file)),
            .line = line_at(layout_.minor, table, read<int>(frame.code, layout_.code_first_line), frame.offset)};
  }

 private:
  using Layout = PythonLayout;

  static constexpr int kMaxFrames = 256;
  static constexpr std::size_t kMaxCharacters = 1024;
  static constexpr std::size_t kMaxLineTable = 4 << 20;
  static constexpr char kOwnedByGenerator = 1;
  // Since 3.12, a frame with this owner or a higher one only marks where C called Python, and has none of the program's
  // code.
  static constexpr char kFirstShimOwner = 3;
  static constexpr Address kTagBits = 3;  // From 3.14, a frame's code pointer holds flags.

  struct Characters {
    Address data = 0;
    std::size_t count = 0;
    std::size_t width = 0;
  };

  int instruction_offset(Address frame, Address code) const {
    if (layout_.minor >= 11) {
      return static_cast<int>(read<Address>(frame, layout_.frame_instruction) - (code + layout_.code_size));
    }
    return static_cast<int>(read<unsigned>(frame, layout_.frame_instruction) * (layout_.minor == 10 ? 2 : 1));
  }

  Characters characters_of(Address text) const {
    const auto state = read<std::uint8_t>(text, Layout::text_state);
    const bool compact = (state & 0x20) != 0;
    const bool ascii = (state & 0x40) != 0;
    if (!compact) return {.data = text + layout_.ascii_data};  // An instance of a subclass of str.
    return {.data = text + (ascii ? layout_.ascii_data : layout_.compact_data),
            .count = read<std::size_t>(text, Layout::object_length),
            .width = static_cast<std::size_t>(state >> 2 & 7)};
  }

  // Hashes the length and the last 32 bytes, which is where the names of generated files differ. For shorter data a
  // word includes part of the object's header, which is just as good for a hash.
  std::uint64_t digest(Address data, std::size_t bytes) const {
    const auto word = [&](std::size_t from_end) {
      return read<std::uint64_t>(data + bytes - std::min(bytes, from_end), -std::ptrdiff_t{sizeof(std::uint64_t)});
    };
    return mix(bytes + word(0), std::rotl(word(8), 13) + std::rotl(word(16), 29) + std::rotl(word(24), 47));
  }

  // Distinguishes a code object from an earlier one at the same address. Before 3.12 code objects have no version
  // number, and the addresses of their names are reused along with their own. So parts of the names and of the line
  // table are hashed instead.
  std::uint64_t identity(Address code) const {
    if (layout_.code_version != Layout::kAbsent) return read<std::uint32_t>(code, layout_.code_version);
    const Characters file = characters_of(read<Address>(code, layout_.code_file));
    const auto lines = read<Address>(code, layout_.code_lines);
    const auto name_hash = read<std::uint64_t>(read<Address>(code, layout_.code_name), Layout::text_hash);
    return (name_hash + read<std::uint32_t>(code, layout_.code_first_line)) ^
           digest(file.data, file.count * file.width) ^
           digest(lines + Layout::bytes_data, read<std::size_t>(lines, Layout::object_length));
  }

  std::string text(Address object) const {
    const Characters characters = characters_of(object);
    std::string result;
    for (std::size_t index = 0; index < std::min(characters.count, kMaxCharacters); ++index) {
      static_assert(std::endian::native == std::endian::little);
      std::uint32_t point = 0;
      memory_.copy(&point, characters.data + index * characters.width, std::min(characters.width, sizeof point));
      append_utf8(result, point);
    }
    return result;
  }

  const PythonLayout& layout_;
  Address code_type_;
  Memory& memory_;
};

}  // namespace memtoll::stacks
