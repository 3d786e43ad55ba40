// Reads the Chrome trace that torch.profiler exports, in one pass. Its keys may come in any order.
#include "analyzer/trace/read/json/values.hpp"
#include "analyzer/trace/read/pytorch/records.hpp"
#include "analyzer/trace/read/pytorch/repair.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "analyzer/trace/read/readers.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::read {
namespace {

ReadError not_a_trace() {
  return ReadError("is not a PyTorch trace. Export one with torch.profiler's export_chrome_trace().");
}

ReadError own_export() {
  return ReadError(
      "is a timeline that `memtoll export` wrote for Perfetto. Give memtoll the capture that it came from.");
}

ReadError stray_events() {
  return ReadError("has events outside its list \"traceEvents\". It is damaged, or was edited.");
}

// After metadata that is not valid JSON, reading resumes at one of these keys. "ph" is among them so that no event is
// skipped silently.
constexpr std::string_view kNeededKeys[] = {
    "\"traceEvents\":",         "\"deviceProperties\":",    "\"distributedInfo\":", "\"baseTimeNanoseconds\":",
    "\"cuda_driver_version\":", "\"hip_runtime_version\":", "\"cupti_version\":",   "\"ph\":"};

class PytorchReader {
 public:
  PytorchReader(const std::filesystem::path& file, Import& import) : json_(file), import_(import), records_(import) {}

  void read() {
    char first = 0;
    json_.with_refill([&] { first = json_.peek(); });
    if (first != '[' && first != '{') throw not_a_trace();
    first == '[' ? read_events() : read_document();
    json_.expect_end();
    if (!records_.recognised() && records_.is_from_xla()) throw xla_trace();
    if (!records_.recognised() && !(has_events_ && has_version_)) throw not_a_trace();
    records_.finish();
  }

 private:
  void read_events() {
    has_events_ = true;
    json_.with_refill([&] { json_.expect('['); });
    for (TraceEvent event; has_next_event();) {
      json_.with_refill([&] { event = next_event(); });
      records_.add(event);
    }
  }

  // Commas between events may be missing or doubled.
  bool has_next_event() {
    bool ended = false;
    json_.with_refill([&] {
      while (json_.take(',')) continue;
      ended = json_.take(']');
    });
    return !ended;
  }

  TraceEvent next_event() {
    try {
      return scan_event(json_);
    } catch (const SyntaxError&) {
      json_.rewind();
      if (json_.peek() != '{') throw;
      return scan_malformed_event(json_);
    }
  }

  void read_document() {
    bool more = false;
    json_.with_refill([&] {
      json_.expect('{');
      more = !json_.take('}');
    });
    while (more) {
      bool in_events = false;
      try {
        std::string key;
        json_.with_refill([&] { key = json_.key(); });
        in_events = key == "traceEvents";
        in_events ? read_events() : read_metadata(key);
        json_.with_refill([&] { more = json_.more('}'); });
      } catch (const SyntaxError&) {
        // The profiler pastes log lines and the user's own metadata in unescaped. None of that is needed.
        if (in_events) throw;
        more = json_.skip_to_key(kNeededKeys);
        if (!more && !has_events_) throw;
      }
    }
  }

  void read_metadata(std::string_view key) {
    has_version_ |= key == "schemaVersion";
    if (key == "memtollExport") throw own_export();
    if (key == "ph") throw stray_events();
    if (key == "hip_runtime_version") records_.trace().facts.set(fact::platform, "rocm");
    if (key == "deviceProperties") return json_.with_refill([&] { json_.elements([&] { read_device(); }); });
    if (key == "distributedInfo") return json_.with_refill([&] { read_rank(); });
    if (key == "baseTimeNanoseconds") return json_.with_refill([&] { import_.set_epoch(number().value_or(0)); });
    if (key == "cuda_driver_version") return json_.with_refill([&] { read_fact(fact::cuda_driver_version); });
    if (key == "cupti_version") return json_.with_refill([&] { read_fact(fact::cupti_version); });
    json_.skip_any_size();
  }

  // with_refill() may run these twice, which is safe because setting a fact twice does no harm.
  void read_device() {
    std::int64_t id = -1;
    Facts facts;
    json_.members([&](std::string_view key) {
      const std::string_view value = json_.scalar().substr(0, limit::kLabelBytes);
      if (key == "id") id = scaled_integer(value).value_or(-1);
      if (key == "name") facts.set(fact::name, value);
      if (key == "totalGlobalMem") facts.set(fact::memory_bytes, scaled_integer(value).value_or(0));
      if (key == "numSms" && scaled_integer(value) > 0) facts.set(fact::multiprocessors, value);
    });
    if (is_valid_device(id)) records_.trace().devices[static_cast<std::int32_t>(id)] = facts;
  }

  void read_rank() {
    json_.members([&](std::string_view key) {
      if (key == "world_size") return read_fact(fact::ranks);
      key == "rank" ? read_fact(fact::rank) : json_.skip();
    });
  }

  void read_fact(std::string_view key) {
    if (const std::optional<std::int64_t> value = number()) records_.trace().facts.set(key, *value);
  }

  std::optional<std::int64_t> number() { return scaled_integer(json_.scalar()); }

  Scanner json_;
  Import& import_;
  Records records_;
  bool has_events_ = false;
  bool has_version_ = false;
};

}  // namespace

Import read_pytorch(const std::filesystem::path& file) {
  Import import(Format::pytorch, Import::Zero::first_record);
  import.set_epoch(0);
  PytorchReader(file, import).read();
  return import;
}

}  // namespace memtoll::read
