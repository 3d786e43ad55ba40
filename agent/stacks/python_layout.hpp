// The byte offsets of the CPython struct members that are needed to read stacks, for 64-bit builds with the GIL.
#pragma once
#include <array>
#include <cstddef>

namespace memtoll::stacks {

// tests/stacks/test_python.py compares these with the headers of each interpreter that it finds. A member that a
// version lacks is kAbsent.
struct PythonLayout {
  static constexpr int kAbsent = -1;

  // The same in every version.
  static constexpr int object_type = 8;
  static constexpr int object_length = 16;  // Of str and bytes.
  static constexpr int text_hash = 24;
  static constexpr int text_state = 32;
  static constexpr int bytes_data = 32;
  static constexpr int type_basic_size = 32;
  static constexpr int thread_next = 8;
  static constexpr unsigned status_active = 0x10;  // The bit of thread_status that is set while it holds the GIL.

  int minor = 0;

  int thread_frame = 0;        // The current frame, or the _PyCFrame that holds it.
  int cframe_frame = kAbsent;  // In that _PyCFrame.

  int frame_previous = 0;
  int frame_code = 0;
  int frame_instruction = 0;  // An int before 3.11, then a pointer.
  int frame_owner = kAbsent;

  int code_size = 0;  // Since 3.11, the bytecode starts at this offset.
  int code_first_line = 0;
  int code_file = 0;
  int code_name = 0;
  int code_lines = 0;
  int code_first_traceable = kAbsent;
  int code_version = kAbsent;

  int ascii_data = 0;
  int compact_data = 0;

  int thread_pthread = 0;
  int thread_status = kAbsent;

  // From 3.13 the interpreter's state changes between patch releases. _Py_DebugOffsets then publishes its offsets, and
  // these three are offsets in that struct.
  int interpreter_threads = 0;
  int interpreter_gc = 0;
  int gc_collecting = 0;

  bool publishes_offsets() const { return minor >= 13; }
};

// clang-format off
inline constexpr std::array<PythonLayout, 7> kPythonLayouts{{
    //   thread    frame               code                                str       thread     interpreter
    { 9, 24, -1,   24, 32, 104, -1,    176, 40, 104, 112, 120,  -1, -1,    48, 72,   176, -1,    8, 616, 200},
    {10, 24, -1,   24, 32,  96, -1,    176, 40, 104, 112, 120,  -1, -1,    48, 72,   176, -1,    8, 616, 200},
    {11, 56,  8,   48, 32,  56, 69,    184, 72, 112, 120, 136, 168, -1,    48, 72,   152, -1,   16, 648, 200},
    {12, 56,  0,    8,  0,  56, 70,    192, 68, 112, 120, 136, 176, 92,    40, 56,   136, 24,   72, 112, 200},
    {13, 72, -1,    8,  0,  56, 70,    200, 68, 112, 120, 136, 184, 92,    40, 56,   152, 32,   72,  80, 576},
    {14, 72, -1,    8,  0,  56, 74,    208, 68, 112, 120, 136, 192, 92,    40, 56,   152, 32,   72,  88, 656},
    {15, 72, -1,    8,  0,  56, 74,    208, 68, 112, 120, 136, 192, 92,    40, 56,   176, 32,   72,  88, 760},
}};
// clang-format on

}  // namespace memtoll::stacks
