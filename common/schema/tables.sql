-- The storage of a capture. Query the views instead: they are the stable interface.
-- Times are nanoseconds since the `time_origin_ns` row of raw_info. The id 0 always means "none".

-- Facts about the process and its machine. include/memtoll/facts.hpp lists the keys.
CREATE TABLE raw_info (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE raw_device (device INTEGER, key TEXT, value, PRIMARY KEY (device, key)) WITHOUT ROWID;

-- One row for each source of data. `reason` is NULL where it was recorded, else a name from reasons.hpp.
CREATE TABLE raw_source (name TEXT PRIMARY KEY, reason TEXT, detail TEXT) WITHOUT ROWID;

-- Names come from losses.hpp. A NULL count means that something was lost, but not how much.
CREATE TABLE raw_loss (name TEXT PRIMARY KEY, count INTEGER, detail TEXT) WITHOUT ROWID;

-- The spans in which the agent recorded, or the windows of a light recording. `end` is NULL while one is open.
CREATE TABLE raw_window (start INTEGER PRIMARY KEY, end INTEGER);

-- Pairs of readings of CUPTI's clock and the monotonic clock. They show whether CUPTI's clock jumped.
CREATE TABLE raw_clock (time INTEGER, monotonic INTEGER);

CREATE TABLE raw_string (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE raw_thread (thread INTEGER PRIMARY KEY, name TEXT);

-- The fields that many calls have in common. `stream` is set for waits and event records; `result` is the call's return
-- code.
CREATE TABLE raw_origin (
  id INTEGER PRIMARY KEY, thread INTEGER, api TEXT, stack INTEGER, stream INTEGER, result INTEGER);

-- The outermost CUDA call of a thread. `id` is CUPTI's correlation id, widened so that it never wraps.
-- `address`: the host side of a copy (the source, if both sides are alike), the memory of an allocation, pinning or
-- hint, or the handle of an event. `amount`: the bytes of that memory, or the number of polls folded into this row.
-- Both are NULL where they are 0 or unknown.
CREATE TABLE raw_call (
  id INTEGER PRIMARY KEY, start INTEGER, duration INTEGER, origin INTEGER, address INTEGER, amount INTEGER);

-- In a light recording, the sums of calls that are alike, over a few seconds from `start` to `end`. They include the
-- calls in raw_call. `direction`, `src_kind` and `dst_kind` are NULL for calls that copied nothing. `maybe_captured` is
-- 1 for copies that were queued while some stream was being captured into a graph.
CREATE TABLE raw_count (
  id INTEGER PRIMARY KEY, start INTEGER, end INTEGER, api TEXT, stack INTEGER, result INTEGER,
  direction TEXT, src_kind TEXT, dst_kind TEXT, maybe_captured INTEGER,
  calls INTEGER, bytes INTEGER, duration INTEGER, longest INTEGER);

-- The fields that many GPU operations have in common. The text values are the words of the enums in events.hpp.
CREATE TABLE raw_shape (
  id INTEGER PRIMARY KEY, kind TEXT, device INTEGER, context INTEGER, stream INTEGER, graph INTEGER,
  direction TEXT, src_kind TEXT, dst_kind TEXT, src_device INTEGER, dst_device INTEGER,
  name INTEGER, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, block_x INTEGER, block_y INTEGER, block_z INTEGER,
  registers INTEGER, static_shared INTEGER, dynamic_shared INTEGER);

-- Copies, memsets and kernels. `start` is NULL where CUPTI gave no usable time.
CREATE TABLE raw_op (call INTEGER, start INTEGER, duration INTEGER, shape INTEGER, bytes INTEGER);

CREATE TABLE raw_allocation (
  time INTEGER, call INTEGER, released INTEGER, kind TEXT, address INTEGER, bytes INTEGER, device INTEGER);

-- The increase in the calling thread's counters during one large or slow copy call. `file` is the string id of the path
-- that backs the host side: 0 for anonymous memory, NULL if it was not looked up.
CREATE TABLE raw_host_paging (
  call INTEGER PRIMARY KEY, minor_faults INTEGER, major_faults INTEGER, cpu_ns INTEGER, system_ns INTEGER,
  disk_bytes INTEGER, file INTEGER, mode INTEGER);  -- `mode` is a MapMode of events.hpp.

-- A stretch of time in which a thread did one thing between CUDA calls, as the sampler saw it. `state` and `cause` are
-- the words of HostState and HostCause in events.hpp. `stack` holds Python frames only.
CREATE TABLE raw_host (start INTEGER, duration INTEGER, thread INTEGER, state TEXT, cause TEXT, stack INTEGER);

-- A prefetch (`advice` is 'prefetch') or a cudaMemAdvise. Its range is in raw_call. The CPU is device -1.
CREATE TABLE raw_managed_hint (call INTEGER, advice TEXT, device INTEGER);

-- CUPTI's unified-memory counters. `kind`, `value` and `flags` keep CUPTI's numbers. The CPU is -1.
CREATE TABLE raw_um (
  kind INTEGER, start INTEGER, duration INTEGER, address INTEGER, value INTEGER, src INTEGER, dst INTEGER,
  flags INTEGER);

-- `kind` is 'push_pop', 'start_end' or 'mark'. `duration` is NULL for a range that never ended.
CREATE TABLE raw_nvtx (
  start INTEGER, duration INTEGER, thread INTEGER, kind TEXT, name INTEGER, domain INTEGER);

CREATE TABLE raw_module (id INTEGER PRIMARY KEY, path TEXT, build_id TEXT);

-- A native frame has a module and an ELF virtual address in it, inside the call instruction. Its names come later,
-- in raw_symbol. A Python frame has its names at once, as string ids.
CREATE TABLE raw_frame (
  id INTEGER PRIMARY KEY, language TEXT, module INTEGER, address INTEGER, function INTEGER, file INTEGER,
  line INTEGER);

-- Depth 0 is innermost. A stack holds its native frames first, then its Python frames.
CREATE TABLE raw_stack (id INTEGER, depth INTEGER, frame INTEGER, PRIMARY KEY (id, depth)) WITHOUT ROWID;

-- Written by the analyzer. Depth 0 is the innermost inlined function.
CREATE TABLE raw_symbol (
  frame INTEGER, depth INTEGER, function TEXT, file TEXT, line INTEGER, PRIMARY KEY (frame, depth)) WITHOUT ROWID;

-- The code address of a CPU fault on unified memory, as a native frame.
CREATE TABLE raw_code (pc INTEGER PRIMARY KEY, frame INTEGER);
