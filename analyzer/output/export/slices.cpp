#include "analyzer/output/export/slices.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/text.hpp"
#include "analyzer/model/sites/locate.hpp"
#include "analyzer/trace/events.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::exporting {
namespace {

class JsonMembers {
 public:
  JsonMembers& add(std::string_view key, std::string_view text) {
    return text.empty() ? *this : raw(key, json_string(text));
  }
  JsonMembers& add(std::string_view key, std::int64_t number) { return raw(key, std::to_string(number)); }
  JsonMembers& raw(std::string_view key, std::string_view json) {
    text_ += fmt::format("{}\"{}\":{}", text_.empty() ? "" : ",", key, json);
    return *this;
  }
  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

std::string processor(std::int32_t device) { return device == kCpu ? "CPU" : fmt::format("GPU {}", device); }

std::string triple(const std::array<std::uint32_t, 3>& sizes) {
  return fmt::format("[{},{},{}]", sizes[0], sizes[1], sizes[2]);
}

std::string_view access_of(const UmEvent& fault) {
  constexpr std::array kAccesses{"unknown", "read", "write", "atomic", "prefetch"};
  return kAccesses[fault.flags < kAccesses.size() ? fault.flags : 0];
}

// The value for a key, made on first use.
template <class Map, class Make>
const typename Map::mapped_type& cached(Map& map, const typename Map::key_type& key, const Make& make) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : map.emplace(key, make()).first->second;
}

// Turns the events of one process into slices.
class Collector {
 public:
  Collector(const Trace& trace, Slices& slices) : trace_(trace), slices_(slices), process_(slices.processes.back()) {}

  void collect() {
    for_each_event(trace_, [&](const Event& event) { add(event); });
    finish_call();
    trace_.ranges.for_each([&](const Range& range) { add(range); });
    trace_.um.for_each([&](const UmEvent& event) { add(event); });
    for (const auto& [place, track] : tracks_) process_.track_order.push_back(track);
  }

 private:
  // Tracks are shown in the order of these.
  enum class Row : std::uint8_t { thread, ranges, stream, migrations, faults, contention };
  using Place = std::tuple<Row, std::int64_t, std::int64_t>;

  template <class Name>
  std::uint32_t track(Row row, std::int64_t first, std::int64_t second, const Name& name) {
    return cached(tracks_, {row, first, second}, [&] {
      process_.tracks.push_back({name(), row == Row::thread ? static_cast<std::uint32_t>(first) : 0});
      return static_cast<std::uint32_t>(process_.tracks.size() - 1);
    });
  }

  std::uint32_t thread_track(std::uint32_t thread) {
    return track(Row::thread, thread, 0, [&] {
      const auto named = trace_.thread_names.find(thread);
      return named != trace_.thread_names.end() && !named->second.empty() ? named->second
                                                                          : fmt::format("Thread {}", thread);
    });
  }

  TextId title(std::string_view text) { return slices_.intern(json_string(text)); }

  TextId name(NameId id) {
    return cached(names_, id, [&] { return title(id == 0 ? "(no name)" : trace_.name(id)); });
  }

  TextId site(StackId stack, NameId api) {
    if (stack == 0) return 0;
    return cached(sites_, {stack, api}, [&] {
      const Site place = locate(trace_, stack, api).site;
      JsonMembers members;
      members.add("site", describe(place)).add("function", place.function).add("file", place.file);
      if (place.library) members.add("library", describe(*place.library));
      return slices_.intern(members.add("via", place.via).take());
    });
  }

  void push(Slice slice) {
    slice.process = static_cast<std::uint32_t>(slices_.processes.size() - 1);
    process_.earliest = std::min(process_.earliest, slice.start);
    slices_.all.push(slice);
  }

  void finish_call() {
    if (call_) push(*call_);
    call_.reset();
  }

  void add(const Event& event) {
    if (!event.continues) finish_call();
    const Call& call = event.call;
    if (event.opens_call() && !call.background) {
      call_ = Slice{.start = call.start,
                    .end = call.end,
                    .track = thread_track(call.thread),
                    .name = name(call.api),
                    .site = site(call.stack, call.api)};
    }
    if (!event.has_op() || event.op.background) return;
    Slice slice = cached(shapes_, event.op.shape, [&] { return describe_shape(trace_.shape(event.op.shape)); });
    if (call_) call_->bytes += event.op.bytes;
    if (call_ && slice.moves && !event.continues) call_->details = slice.details;
    if (call_ && call_->details != slice.details) call_->details = 0;
    if (!event.op.timed) return void(++slices_.untimed);
    slice.start = event.op.start;
    slice.end = event.op.end;
    slice.bytes = event.op.bytes;
    slice.site = site(call.stack, call.api);
    if (call_ && slice.start < call_->start) {
      ++slices_.backward;
    } else if (call_) {
      slice.flow = ++slices_.flows;
      if (call_->flows++ == 0) call_->flow = slice.flow;
    }
    push(slice);
  }

  Slice describe_shape(const Shape& shape) {
    Slice slice{.track = track(Row::stream, shape.device, shape.stream,
                               [&] { return fmt::format("GPU {} stream {}", shape.device, shape.stream); })};
    JsonMembers members;
    members.add("device", shape.device).add("stream", shape.stream);
    if (shape.graph != 0) members.add("graph", shape.graph);
    switch (shape.kind) {
      case OpKind::copy:
        slice.category = Category::gpu_copy;
        slice.moves = true;
        slice.name = title(fmt::format("Copy {} ({} to {})", word(shape.direction), word(shape.src), word(shape.dst)));
        members.add("direction", word(shape.direction))
            .add("src_kind", word(shape.src))
            .add("dst_kind", word(shape.dst));
        if (shape.direction == Direction::ptop) {
          members.add("src_device", shape.src_device).add("dst_device", shape.dst_device);
        }
        break;
      case OpKind::memset:
        slice.category = Category::gpu_fill;
        slice.moves = true;
        slice.name = title("Memset");
        members.add("dst_kind", word(shape.dst));
        break;
      case OpKind::kernel:
        slice.category = Category::gpu_kernel;
        slice.name = name(shape.name);
        if (shape.grid[0] != 0) members.raw("grid", triple(shape.grid)).raw("block", triple(shape.block));
        break;
      case OpKind::graph:
        slice.category = Category::gpu_graph;
        slice.name = title("Graph");
        break;
    }
    slice.details = slices_.intern(members.take());
    return slice;
  }

  void add(const Range& range) {
    const auto details = [&] { return slices_.intern(JsonMembers().add("domain", trace_.name(range.domain)).take()); };
    // A start/end range need not end on the thread that started it.
    push({.start = range.start,
          .end = range.kind == RangeKind::mark ? range.start : range.end,
          .track = range.kind == RangeKind::start_end ? track(Row::ranges, 0, 0, [] { return "NVTX ranges"; })
                                                      : thread_track(range.thread),
          .name = name(range.name),
          .details = cached(domains_, range.domain, details),
          .category = Category::nvtx,
          .instant = range.kind == RangeKind::mark});
  }

  void add(const UmEvent& event) {
    Slice slice = cached(um_, {event.kind, event.src, event.dst, event.flags}, [&] { return describe_um(event); });
    slice.start = event.start;
    slice.end = event.end;
    slice.address = event.address;
    if (event.kind == UmKind::cpu_fault) {
      if (const auto code = trace_.code.find(event.value); code != trace_.code.end())
        slice.site = site(code->second, 0);
    } else {
      (event.kind == UmKind::gpu_fault ? slice.faults : slice.bytes) = event.value;
    }
    push(slice);
  }

  Slice describe_um(const UmEvent& event) {
    Slice slice{.category = Category::unified_memory};
    JsonMembers members;
    const auto contention = [&](std::string_view what) {
      slice.name = title(what);
      slice.track = track(Row::contention, 0, 0, [] { return "Page contention"; });
      slice.instant = event.kind != UmKind::throttling;
    };
    switch (event.kind) {
      case UmKind::htod:
      case UmKind::dtoh:
      case UmKind::dtod: {
        const std::string_view cause = word(static_cast<MigrationCause>(event.flags));
        slice.name = title(fmt::format("Migration ({})", cause));
        slice.track = track(Row::migrations, event.src, event.dst, [&] {
          return fmt::format("Migrations {} to {}", processor(event.src), processor(event.dst));
        });
        slice.moves = true;
        members.add("cause", cause).add("src_device", event.src).add("dst_device", event.dst);
        break;
      }
      case UmKind::cpu_fault:
      case UmKind::gpu_fault:
        slice.instant = event.kind == UmKind::cpu_fault;
        slice.name = title(slice.instant ? "CPU page fault" : "GPU page faults");
        slice.track = track(Row::faults, event.src, 0, [&] { return "Page faults on " + processor(event.src); });
        members.add("access", access_of(event));
        break;
      case UmKind::thrashing:
        contention("Thrashing");
        members.add("device_mask", static_cast<std::uint32_t>(event.src));
        break;
      case UmKind::throttling:
        contention("Throttling");
        members.add("src_device", event.src);
        break;
      case UmKind::remote_map:
        contention("Remote map");
        members.add("src_device", event.src).add("dst_device", event.dst);
        break;
    }
    slice.details = slices_.intern(members.take());
    return slice;
  }

  const Trace& trace_;
  Slices& slices_;
  Process& process_;
  std::optional<Slice> call_;  // Held back until its operations have been counted.
  std::map<Place, std::uint32_t> tracks_;
  std::unordered_map<NameId, TextId> names_;
  std::unordered_map<NameId, TextId> domains_;
  std::unordered_map<ShapeId, Slice> shapes_;
  std::map<std::pair<StackId, NameId>, TextId> sites_;
  std::map<std::tuple<UmKind, std::int32_t, std::int32_t, std::uint32_t>, Slice> um_;
};

}  // namespace

void Slices::add(const Trace& trace, std::string name) {
  constexpr Ns kLatestOrigin = Ns{1} << 62;  // The year 2116. Sums with it still fit.
  std::optional<Ns> origin = trace.facts.number(fact::time_origin_ns);
  if (origin && (*origin <= 0 || *origin > kLatestOrigin)) origin.reset();
  processes.push_back({.facts = trace.facts, .path = trace.path, .name = std::move(name), .origin = origin});
  Collector(trace, *this).collect();
}

TextId Slices::intern(std::string text) {
  const auto [entry, is_new] = text_ids.try_emplace(std::move(text), static_cast<TextId>(texts.size()));
  if (is_new) texts.push_back(&entry->first);
  return entry->second;
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') json += '\\';
    json += c;
  }
  return json + '"';
}

}  // namespace memtoll::exporting
