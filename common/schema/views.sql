-- The stable way to query a capture. docs/reference/capture-format.md describes every column.

CREATE VIEW info AS SELECT key, value FROM raw_info;
CREATE VIEW device AS SELECT device, key, value FROM raw_device;
CREATE VIEW source AS SELECT name, reason IS NULL AS recorded, reason, detail FROM raw_source;
CREATE VIEW loss AS SELECT name, count, detail FROM raw_loss;
CREATE VIEW recording AS SELECT start AS start_ns, end AS end_ns FROM raw_window;
CREATE VIEW thread AS SELECT thread, name FROM raw_thread;

CREATE VIEW api_call AS
SELECT c.id AS call_id, c.start AS start_ns, c.duration AS duration_ns, o.api, o.thread, o.result,
       nullif(o.stack, 0) AS stack_id, nullif(o.stream, 0) AS stream, c.address,
       CASE WHEN o.api NOT GLOB '*Query*' THEN c.amount END AS bytes
FROM raw_call c JOIN raw_origin o ON o.id = c.origin;

CREATE VIEW memcpy AS
SELECT p.start AS start_ns, p.duration AS duration_ns, p.bytes, s.direction, s.src_kind, s.dst_kind, s.device,
       s.context, s.stream, s.src_device, s.dst_device, nullif(s.graph, 0) AS graph, o.api, o.thread,
       p.call AS call_id, c.start AS call_start_ns, c.duration AS call_duration_ns, c.address,
       nullif(o.stack, 0) AS stack_id
FROM raw_op p JOIN raw_shape s ON s.id = p.shape
LEFT JOIN raw_call c ON c.id = p.call LEFT JOIN raw_origin o ON o.id = c.origin
WHERE s.kind = 'copy';

CREATE VIEW memset AS
SELECT p.start AS start_ns, p.duration AS duration_ns, p.bytes, s.dst_kind, s.device, s.context, s.stream,
       o.api, o.thread, p.call AS call_id, nullif(s.graph, 0) AS graph, nullif(o.stack, 0) AS stack_id
FROM raw_op p JOIN raw_shape s ON s.id = p.shape
LEFT JOIN raw_call c ON c.id = p.call LEFT JOIN raw_origin o ON o.id = c.origin
WHERE s.kind = 'memset';

CREATE VIEW kernel AS
SELECT p.start AS start_ns, p.duration AS duration_ns, n.text AS name, s.device, s.context, s.stream,
       s.grid_x, s.grid_y, s.grid_z, s.block_x, s.block_y, s.block_z, o.api, o.thread, p.call AS call_id,
       nullif(s.graph, 0) AS graph, s.registers, s.static_shared, s.dynamic_shared, nullif(o.stack, 0) AS stack_id
FROM raw_op p JOIN raw_shape s ON s.id = p.shape LEFT JOIN raw_string n ON n.id = s.name
LEFT JOIN raw_call c ON c.id = p.call LEFT JOIN raw_origin o ON o.id = c.origin
WHERE s.kind = 'kernel';

CREATE VIEW synchronization AS
SELECT c.start AS start_ns, c.duration AS duration_ns, o.api, o.thread, nullif(o.stream, 0) AS stream,
       coalesce(c.amount, 1) AS calls, c.id AS call_id, c.address AS event, o.result,
       nullif(o.stack, 0) AS stack_id
FROM raw_call c JOIN raw_origin o ON o.id = c.origin
WHERE o.api GLOB '*Synchronize*' OR o.api GLOB '*Query*' OR o.api GLOB '*WaitEvent*';

CREATE VIEW allocation AS
SELECT a.time AS time_ns, CASE WHEN a.released THEN 'free' ELSE 'allocate' END AS operation, a.kind, a.address,
       a.bytes, a.device, o.api, a.call AS call_id
FROM raw_allocation a LEFT JOIN raw_call c ON c.id = a.call LEFT JOIN raw_origin o ON o.id = c.origin;

CREATE VIEW call_count AS
SELECT start AS start_ns, end AS end_ns, api, nullif(stack, 0) AS stack_id, result, direction, src_kind, dst_kind,
       maybe_captured, calls, bytes, duration AS duration_ns, longest AS longest_ns
FROM raw_count;

CREATE VIEW host_paging AS
SELECT h.call AS call_id, h.minor_faults, h.major_faults, h.cpu_ns, h.system_ns, h.disk_bytes,
       CASE WHEN h.file = 0 THEN 'anonymous' WHEN h.file > 0 THEN 'file' END AS backing, f.text AS file,
       CASE WHEN h.mode > 0 THEN h.mode IN (3, 4) END AS shared,
       CASE WHEN h.mode > 0 THEN h.mode IN (2, 4) END AS writable
FROM raw_host_paging h LEFT JOIN raw_string f ON f.id = h.file;

CREATE VIEW host_activity AS
SELECT start AS start_ns, duration AS duration_ns, thread, state, nullif(cause, 'unknown') AS cause,
       nullif(stack, 0) AS stack_id
FROM raw_host;

CREATE VIEW managed_hint AS
SELECT c.start AS start_ns, h.advice, c.address, c.amount AS bytes, h.device, h.call AS call_id
FROM raw_managed_hint h LEFT JOIN raw_call c ON c.id = h.call;

CREATE VIEW um_migration AS
SELECT start AS start_ns, duration AS duration_ns, address, value AS bytes,
       CASE kind WHEN 1 THEN 'HtoD' WHEN 2 THEN 'DtoH' ELSE 'PtoP' END AS direction,
       src AS src_device, dst AS dst_device,
       CASE flags WHEN 1 THEN 'user' WHEN 2 THEN 'coherence' WHEN 3 THEN 'prefetch' WHEN 4 THEN 'eviction'
                  WHEN 5 THEN 'access_counters' ELSE 'unknown' END AS cause
FROM raw_um WHERE kind IN (1, 2, 8);

CREATE VIEW um_fault AS
SELECT start AS start_ns, CASE kind WHEN 4 THEN duration END AS duration_ns, address,
       CASE kind WHEN 4 THEN 'gpu' ELSE 'cpu' END AS processor, CASE kind WHEN 4 THEN src END AS device,
       CASE kind WHEN 4 THEN value ELSE 1 END AS faults, CASE kind WHEN 3 THEN value END AS pc,
       CASE flags WHEN 1 THEN 'read' WHEN 2 THEN 'write' WHEN 3 THEN 'atomic' WHEN 4 THEN 'prefetch'
                  ELSE 'unknown' END AS access
FROM raw_um WHERE kind IN (3, 4);

CREATE VIEW um_contention AS
SELECT start AS start_ns, CASE kind WHEN 6 THEN duration END AS duration_ns, address,
       CASE kind WHEN 5 THEN 'thrashing' WHEN 6 THEN 'throttling' ELSE 'remote_map' END AS kind,
       CASE WHEN kind <> 6 THEN value END AS bytes, CASE kind WHEN 5 THEN src END AS device_mask,
       CASE WHEN kind <> 5 THEN src END AS src_device, CASE kind WHEN 7 THEN dst END AS dst_device,
       CASE WHEN kind <> 7 THEN flags & 1 END AS on_cpu,
       CASE WHEN kind = 7 THEN CASE flags WHEN 1 THEN 'coherence' WHEN 2 THEN 'thrashing' WHEN 3 THEN 'policy'
            WHEN 4 THEN 'out_of_memory' WHEN 5 THEN 'eviction' ELSE 'unknown' END END AS cause
FROM raw_um WHERE kind IN (5, 6, 7);

CREATE VIEW nvtx AS
SELECT r.start AS start_ns, r.duration AS duration_ns, r.kind, n.text AS name, d.text AS domain, r.thread
FROM raw_nvtx r LEFT JOIN raw_string n ON n.id = r.name LEFT JOIN raw_string d ON d.id = r.domain;

CREATE VIEW stack_frame AS
SELECT s.id AS stack_id, s.depth, coalesce(y.depth, 0) AS inline_depth, f.language,
       coalesce(y.function, fn.text) AS function, coalesce(y.file, fl.text) AS file,
       coalesce(y.line, f.line) AS line, m.path AS module, m.build_id, f.address
FROM raw_stack s JOIN raw_frame f ON f.id = s.frame LEFT JOIN raw_symbol y ON y.frame = f.id
LEFT JOIN raw_module m ON m.id = f.module
LEFT JOIN raw_string fn ON fn.id = f.function LEFT JOIN raw_string fl ON fl.id = f.file;
