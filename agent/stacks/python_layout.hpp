// The byte offsets of the CPython struct members that are needed to read a stack, for 64-bit builds with the GIL.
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
};

// clang-format off
inline constexpr std::array<PythonLayout, 7> kPythonLayouts{{
    //   thread    frame               code                                str
    { 9, 24, -1,   24, 32, 104, -1,    176, 40, 104, 112, 120,  -1, -1,    48, 72},
    {10, 24, -1,   24, 32,  96, -1,    176, 40, 104, 112, 120,  -1, -1,    48, 72},
    {11, 56,  8,   48, 32,  56, 69,    184, 72, 112, 120, 136, 168, -1,    48, 72},
    {12, 56,  0,    8,  0,  56, 70,    192, 68, 112, 120, 136, 176, 92,    40, 56},
    {13, 72, -1,    8,  0,  56, 70,    200, 68, 112, 120, 136, 184, 92,    40, 56},
    {14, 72, -1,    8,  0,  56, 74,    208, 68, 112, 120, 136, 192, 92,    40, 56},
    {15, 72, -1,    8,  0,  56, 74,    208, 68, 112, 120, 136, 192, 92,    40, 56},
}};
// clang-format on

}  // namespace memtoll::stacks
