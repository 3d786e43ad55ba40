#include "stacks/python.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "stacks/global_symbol.hpp"
#include "stacks/hash_table.hpp"
#include "stacks/python_exit.hpp"
#include "stacks/utf8.hpp"

namespace memtoll::stacks {
namespace {

using Address = const std::byte*;
using Layout = PythonLayout;

constexpr int kMaxFrames = 256;
constexpr std::size_t kMaxCharacters = 1024;
constexpr char kOwnedByGenerator = 1;
// Since 3.12, a frame with this owner or a higher one only marks where C called Python, and has none of the program's
// code.
constexpr char kFirstShimOwner = 3;
constexpr std::uintptr_t kTagBits = 3;  // From 3.14, a frame's code pointer holds flags.

template <class T>
T read(Address object, std::ptrdiff_t offset) {
  T value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

// `version` is text such as "3.12.3" or "3.14.0b1". Alphas and betas are rejected, because struct layouts can change
// until the first release candidate.
const Layout* layout_for(const std::string& version) {
  if (!version.starts_with("3.") || version.find_first_of("ab") != std::string::npos) return nullptr;
  const auto found = std::ranges::find(kPythonLayouts, std::strtol(version.c_str() + 2, nullptr, 10), &Layout::minor);
  return found == kPythonLayouts.end() ? nullptr : &*found;
}

struct Characters {
  Address data = nullptr;
  std::size_t count = 0;
  std::size_t width = 0;
};

inline Characters characters_of(Address text, const Layout& layout) {
  const auto state = read<std::uint8_t>(text, Layout::text_state);
  const bool compact = (state & 0x20) != 0;
  const bool ascii = (state & 0x40) != 0;
  if (!compact) return {.data = text + layout.ascii_data};  // An instance of a subclass of str.
  return {.data = text + (ascii ? layout.ascii_data : layout.compact_data),
          .count = read<std::size_t>(text, Layout::object_length),
          .width = static_cast<std::size_t>(state >> 2 & 7)};
}

// Reads the last 8 bytes. For shorter data that includes part of the object's header, which is just as good for a hash.
std::uint64_t last_word(Address data, std::size_t bytes) {
  return read<std::uint64_t>(data + bytes, -static_cast<std::ptrdiff_t>(sizeof(std::uint64_t)));
}

// Hashes the length and the last 32 bytes, which is where the names of generated files differ.
inline std::uint64_t digest(Address data, std::size_t bytes) {
  const auto word = [&](std::size_t from_end) { return last_word(data, bytes - std::min(bytes, from_end)); };
  return mix(bytes + word(0), std::rotl(word(8), 13) + std::rotl(word(16), 29) + std::rotl(word(24), 47));
}

}  // namespace

Python::Python() {
  const char* (*describe_version)() = nullptr;
  if (!find_global(describe_version, "Py_GetVersion")) {
    dlerror();  // Clear the error, so that the program's own dlerror() does not report it.
    return;
  }
  const std::string_view description = describe_version();
  const std::string version(description.substr(0, description.find(' ')));
  const Layout* const layout = layout_for(version);
  if (layout == nullptr) {
    unreadable_reason_ = "Python frames are read from CPython 3.9 to 3.15, and this is " + version + ".";
    return;
  }
  // Builds that are free-threaded or trace references have longer object headers, and so fail the check of the size.
  readable_ = find_global(code_type_, "PyCode_Type") && find_global(is_initialized_, "Py_IsInitialized") &&
              find_global(thread_state_, "PyGILState_GetThisThreadState") &&
              find_global(line_at_, "PyCode_Addr2Line") &&
              read<std::ptrdiff_t>(code_type_, Layout::type_basic_size) == layout->code_size;
  if (readable_) {
    layout_ = *layout;
    prepare_for_python_exit();
    eval_function_ = reinterpret_cast<std::uintptr_t>(dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault"));
  } else {
    unreadable_reason_ =
        "Python frames cannot be read from this build of " + version + ": it is free-threaded or modified.";
  }
  dlerror();
}

inline Address Python::code_of(Address frame) const {
  return reinterpret_cast<Address>(read<std::uintptr_t>(frame, layout_.frame_code) & ~kTagBits);
}

// Distinguishes a code object from an earlier one at the same address. Before 3.12 code objects have no version number,
// and the addresses of their names are reused along with their own. So parts of the names and of the line table are
// hashed instead.
inline std::uint64_t Python::identity(Address code) const {
  if (layout_.code_version != Layout::kAbsent) return read<std::uint32_t>(code, layout_.code_version);
  const Characters file = characters_of(read<Address>(code, layout_.code_file), layout_);
  const auto lines = read<Address>(code, layout_.code_lines);
  const auto name_hash = read<std::uint64_t>(read<Address>(code, layout_.code_name), Layout::text_hash);
  return (name_hash + read<std::uint32_t>(code, layout_.code_first_line)) ^ digest(file.data, file.count * file.width) ^
         digest(lines + Layout::bytes_data, read<std::size_t>(lines, Layout::object_length));
}

// Returns the offset in bytes, as PyCode_Addr2Line takes it.
inline int Python::instruction_offset(Address frame) const {
  if (layout_.minor >= 11) {
    return static_cast<int>(read<Address>(frame, layout_.frame_instruction) - (code_of(frame) + layout_.code_size));
  }
  return read<int>(frame, layout_.frame_instruction) * (layout_.minor == 10 ? 2 : 1);
}

template <class Visit>
void Python::walk(Visit visit) const {
  if (!readable_ || is_initialized_() == 0) return;
  const Address thread = thread_state_();
  if (thread == nullptr) return;
  watch_python_exit();
  auto frame = read<Address>(thread, layout_.thread_frame);
  if (frame != nullptr && layout_.cframe_frame != Layout::kAbsent) frame = read<Address>(frame, layout_.cframe_frame);
  for (int left = kMaxFrames; frame != nullptr && left > 0; frame = read<Address>(frame, layout_.frame_previous)) {
    if (layout_.frame_owner != Layout::kAbsent && read<char>(frame, layout_.frame_owner) >= kFirstShimOwner) continue;
    --left;
    const Address code = code_of(frame);
    if (code == nullptr || read<Address>(code, Layout::object_type) != code_type_) continue;
    const auto offset = static_cast<std::uint32_t>(instruction_offset(frame));
    visit(Frame{mix(mix(0, reinterpret_cast<std::uintptr_t>(code)), std::rotl(identity(code), 32) ^ offset), frame});
  }
}

std::uint64_t Python::hash() const {
  std::uint64_t all = 0;
  walk([&](const Frame& frame) { all = mix(all, frame.hash); });
  return all;
}

// Python's own tracebacks also leave out frames that have not started, such as the helper frame under a call of
// __init__.
bool Python::has_started(Address frame) const {
  if (layout_.code_first_traceable == Layout::kAbsent) return true;
  return read<char>(frame, layout_.frame_owner) == kOwnedByGenerator ||
         instruction_offset(frame) >= 2 * read<int>(code_of(frame), layout_.code_first_traceable);
}

std::vector<Python::Frame> Python::frames() const {
  std::vector<Frame> found;
  walk([&](const Frame& frame) {
    if (has_started(frame.address)) found.push_back(frame);
  });
  return found;
}

std::string Python::text(Address object) const {
  const Characters characters = characters_of(object, layout_);
  std::string result;
  for (std::size_t index = 0; index < std::min(characters.count, kMaxCharacters); ++index) {
    static_assert(std::endian::native == std::endian::little);
    std::uint32_t point = 0;
    std::memcpy(&point, characters.data + index * characters.width, std::min(characters.width, sizeof point));
    append_utf8(result, point);
  }
  return result;
}

PythonLine Python::describe(const Frame& frame) const {
  const Address code = code_of(frame.address);
  return {.function = text(read<Address>(code, layout_.code_name)),
          .file = text(read<Address>(code, layout_.code_file)),
          .line = std::max(line_at_(code, instruction_offset(frame.address)), 0)};
}

}  // namespace memtoll::stacks
