#include "stacks/unwind.hpp"

#include <unwind.h>

#include <algorithm>
#include <utility>

#include "stacks/own_memory.hpp"

namespace memtoll::stacks {
namespace {

constexpr std::size_t kMaxFrames = 128;
constexpr std::size_t kMaxSlots = 3 * kMaxFrames;
constexpr std::size_t kWord = sizeof(std::uintptr_t);

// Arm may sign a saved return address in the bits above these.
constexpr std::uintptr_t kAddressBits = (std::uintptr_t{1} << 48) - 1;

// x86-64 keeps the return address in the top word of a frame, with the saved registers below it. On Arm the compiler
// chooses the place, so the whole frame is searched. A stale copy found there can cause a cache miss, but never a wrong
// hit.
#ifdef __x86_64__
constexpr int kFramePointer = 6;
constexpr std::size_t kReturnAddressWithin = kWord;
constexpr std::size_t kSavedRegisterWithin = 8 * kWord;
#else
constexpr int kFramePointer = 29;
constexpr std::size_t kReturnAddressWithin = SIZE_MAX;
constexpr std::size_t kSavedRegisterWithin = SIZE_MAX;
#endif

struct Extent {
  std::uintptr_t bottom = 0;
  std::uintptr_t top = 0;
};

struct Walk {
  std::uintptr_t anchor = 0;
  std::size_t reach = 0;
  std::uintptr_t last_function = 0;
  std::uintptr_t bottom = 0;  // The lowest address of the next frame.
  // The frame pointer register's value in that frame, even if it is used for something else.
  std::uintptr_t frame_pointer = 0;
  Extent saved_in;  // The inner frame that saved this value of the register.
  Unwound found;
};

// Adds a slot for each word in the top `within` bytes of the frame that holds `wanted`. Returns false if there is no
// such word, or no room for more slots.
__attribute__((no_sanitize("address", "thread"))) bool note(Walk& walk, Extent frame, std::size_t within,
                                                            std::uintptr_t wanted) {
  std::vector<Slot>& slots = walk.found.slots;
  const std::size_t before = slots.size();
  for (std::uintptr_t at = frame.top - std::min(within, frame.top - frame.bottom); at < frame.top; at += kWord) {
    const std::uintptr_t value = *reinterpret_cast<const std::uintptr_t*>(at);
    if (((value ^ wanted) & kAddressBits) != 0) continue;
    if (slots.size() == kMaxSlots) return false;
    slots.push_back({at - walk.anchor, value});
  }
  return slots.size() > before;
}

// A frame that uses alloca or realigns the stack has no fixed size, so a stale return address can remain inside it at
// exactly the offset of a cached slot. Such a frame always has a frame pointer, which determines its top, so the saved
// frame pointer gets a slot too.
bool note_frame(Walk& walk, Extent frame, std::uintptr_t return_address, std::uintptr_t callers_frame_pointer) {
  const std::vector<Slot>& slots = walk.found.slots;
  const auto before = static_cast<std::ptrdiff_t>(slots.size());
  if (!note(walk, frame, kReturnAddressWithin, return_address)) return false;
  const std::size_t beside_frame_pointer = walk.frame_pointer + kWord - walk.anchor;
  if (std::ranges::count(slots.begin() + before, slots.end(), beside_frame_pointer, &Slot::offset) > 0) {
    note(walk, walk.saved_in, kSavedRegisterWithin, walk.frame_pointer);
  }
  if (callers_frame_pointer != walk.frame_pointer) walk.saved_in = frame;
  walk.frame_pointer = callers_frame_pointer;
  walk.bottom = frame.top;
  return true;
}

// libgcc gives each return address together with the top of the frame that will return to it.
_Unwind_Reason_Code visit(_Unwind_Context* context, void* state) {
  Walk& walk = *static_cast<Walk*>(state);
  int interrupted = 0;
  const std::uintptr_t return_address = _Unwind_GetIPInfo(context, &interrupted);
  const std::uintptr_t top = _Unwind_GetCFA(context);
  if (top <= walk.anchor && walk.found.pcs.empty()) return _URC_NO_REASON;

  const bool same_stack = top > walk.bottom && top - walk.anchor <= walk.reach;
  if (return_address == 0 || interrupted != 0 || !same_stack) return _URC_END_OF_STACK;
  if (!note_frame(walk, {walk.bottom, top}, return_address, _Unwind_GetGR(context, kFramePointer))) {
    return _URC_END_OF_STACK;
  }
  walk.found.pcs.push_back(return_address - 1);
  const bool last = walk.last_function != 0 && _Unwind_GetRegionStart(context) == walk.last_function;
  return last || walk.found.pcs.size() == kMaxFrames ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// Julia links its package images without the index by which an unwinder finds their tables.
bool lacks_unwind_tables(const LoadedModule* module) {
  return module == nullptr || std::ranges::count(module->segments, PT_GNU_EH_FRAME, &ElfW(Phdr)::p_type) == 0;
}

// What a frame pointer points at, on x86-64 and on Arm.
struct FrameRecord {
  std::uintptr_t callers_frame_pointer = 0;
  std::uintptr_t return_address = 0;
};

// Julia keeps frame pointers in all that it compiles, and in its runtime. Its unwind tables are registered only with
// unwinders that take locks. A C function that called back into Julia may have used the register for something else,
// so each record must lie further up the same stack, and the kernel reads it.
void follow_frame_pointers(Walk& walk) {
  std::vector<Slot>& slots = walk.found.slots;
  while (walk.found.pcs.size() < kMaxFrames && slots.size() + 2 <= kMaxSlots) {
    const std::uintptr_t at = walk.frame_pointer;
    FrameRecord record;
    if (at < walk.bottom || at % kWord != 0 || at - walk.anchor > walk.reach - sizeof record) return;
    if (copy_safely(&record, at, sizeof record) != sizeof record || record.return_address == 0) return;
    note(walk, walk.saved_in, kSavedRegisterWithin, at);
    slots.push_back({at + kWord - walk.anchor, record.return_address});
    walk.found.pcs.push_back((record.return_address & kAddressBits) - 1);
    walk.saved_in = {at, at + kWord};
    walk.frame_pointer = record.callers_frame_pointer;
    walk.bottom = at + sizeof record;
  }
}

}  // namespace

Unwound unwind(std::uintptr_t anchor, std::size_t reach, std::uintptr_t last_function, ModuleMap* julia_modules) {
  Walk walk{.anchor = anchor, .reach = reach, .last_function = last_function, .bottom = anchor};
  // Reserved here, so that nothing can throw through the unwinder.
  walk.found.pcs.reserve(kMaxFrames);
  walk.found.slots.reserve(kMaxSlots);
  _Unwind_Backtrace(visit, &walk);
  if (julia_modules != nullptr && !walk.found.pcs.empty() &&
      lacks_unwind_tables(julia_modules->find(walk.found.pcs.back())))
    follow_frame_pointers(walk);
  std::ranges::sort(walk.found.slots, {}, &Slot::offset);
  return std::move(walk.found);
}

}  // namespace memtoll::stacks
