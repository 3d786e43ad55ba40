// NVTX's payload extension, whose calls open ranges that are described by binary data. Only their name is kept.
#if __has_include(<nvtx3/nvToolsExtPayload.h>)  // The headers of CUDA 12 can lack it.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>

#include "nvtx/events.hpp"
#include "nvtx/guarded.hpp"
#include "nvtx/ranges.hpp"

namespace memtoll::nvtx {
namespace {

// Where a payload holds the message of its event.
struct Message {
  enum class Form : std::uint8_t { embedded, pointer, registered };

  Form form = Form::embedded;
  std::size_t offset = 0;
  std::size_t longest = kMaxNameBytes;
};

struct Schema {
  nvtxDomainHandle_t domain = nullptr;
  std::uint64_t id = 0;
  const std::string* name = nullptr;
  std::optional<Message> message;
};

// A hash table whose entries are never removed, so that it needs no lock, even across a fork. Once it is full, events
// that use a new schema get no name.
std::array<std::atomic<const Schema*>, 1024> schemas;
std::atomic<std::uint64_t> next_schema_id = NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START;
// The sizes and alignments of the plain types, as NVTX gave them.
std::array<std::atomic<nvtxPayloadEntryTypeInfo_t>, NVTX_PAYLOAD_ENTRY_TYPE_INFO_ARRAY_SIZE> plain_types;

const Schema* find_schema(nvtxDomainHandle_t domain, std::uint64_t id) {
  for (std::size_t probe = 0; probe < schemas.size(); ++probe) {
    const Schema* schema = schemas[(id + probe) % schemas.size()].load(std::memory_order_acquire);
    if (schema == nullptr || (schema->id == id && schema->domain == domain)) return schema;
  }
  return nullptr;
}

void keep_schema(std::unique_ptr<Schema> schema) {
  if (find_schema(schema->domain, schema->id) != nullptr) return;
  for (std::size_t probe = 0; probe < schemas.size(); ++probe) {
    const Schema* empty = nullptr;
    if (schemas[(schema->id + probe) % schemas.size()].compare_exchange_strong(empty, schema.get())) {
      std::ignore = schema.release();
      return;
    }
  }
}

// Says how a schema entry stores a narrow (char) string. Returns nothing if the entry is not such a string.
std::optional<Message> as_text(const nvtxPayloadSchemaEntry_t& entry) {
  using enum Message::Form;
  const std::uint64_t form =
      entry.flags & ~std::uint64_t{NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_DEEP_COPY |
                                   NVTX_PAYLOAD_ENTRY_FLAG_HIDE};
  const std::size_t size = entry.arrayOrUnionDetail;
  if (entry.type == NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE && form == 0) return Message{registered};
  if (entry.type != NVTX_PAYLOAD_ENTRY_TYPE_CSTRING && entry.type != NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8) return {};
  if (size > 0) {
    if (form != 0 && form != NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE) return {};
    return Message{.form = embedded, .longest = size};
  }
  if (form == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED) return Message{embedded};
  const bool points =
      form == 0 || (form & ~NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED) == NVTX_PAYLOAD_ENTRY_FLAG_POINTER;
  return points ? std::optional(Message{pointer}) : std::nullopt;
}

// An entry without an explicit offset follows the previous entry, at its natural alignment. That offset is computed
// only if the entries before it are plain numbers, because a pointer read from the wrong offset would crash the
// program.
std::optional<Message> find_message(std::span<const nvtxPayloadSchemaEntry_t> entries, bool packed) {
  std::optional<std::size_t> end = 0;  // The offset at which the previous entry ends.
  const auto place = [&](const nvtxPayloadSchemaEntry_t& entry, std::size_t alignment) -> std::optional<std::size_t> {
    if (entry.offset != 0 || end == 0) return entry.offset;
    if (!end || packed) return {};
    return (*end + alignment - 1) / alignment * alignment;
  };
  for (const nvtxPayloadSchemaEntry_t& entry : entries) {
    constexpr std::uint64_t kMeaning = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP;
    if ((entry.flags & kMeaning) == NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE) {
      std::optional<Message> message = as_text(entry);
      if (!message) return {};
      const auto offset = place(entry, message->form == Message::Form::embedded ? 1 : alignof(void*));
      if (!offset) return {};
      message->offset = *offset;
      return message;
    }
    const bool plain = entry.flags == 0 && entry.type < plain_types.size();
    const nvtxPayloadEntryTypeInfo_t type = plain ? plain_types[entry.type].load() : nvtxPayloadEntryTypeInfo_t{};
    const auto offset = type.align != 0 ? place(entry, type.align) : std::nullopt;
    end = offset ? std::optional(*offset + type.size) : std::nullopt;
  }
  return {};
}

std::uint64_t register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t* given) {
  if (given == nullptr) return 0;
  const auto has = [&](std::uint64_t field) { return (given->fieldMask & field) != 0; };
  const bool has_id = has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID) && given->schemaId != 0;
  const std::uint64_t id = has_id ? given->schemaId : next_schema_id++;
  auto schema = std::make_unique<Schema>(Schema{.domain = domain, .id = id});
  if (has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME) && given->name != nullptr) schema->name = intern(given->name);
  const bool is_struct = has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE) && (given->type == NVTX_PAYLOAD_SCHEMA_TYPE_STATIC ||
                                                                      given->type == NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC);
  if (is_struct && has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES) && has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES) &&
      given->entries != nullptr) {
    const bool packed = has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT) && given->packAlign != 0;
    schema->message = find_message({given->entries, given->numEntries}, packed);
  }
  keep_schema(std::move(schema));
  return id;
}

std::string_view read_message(const Message& message, const nvtxPayloadData_t& data) {
  if (data.payload == nullptr || message.offset >= data.size) return {};
  const char* field = static_cast<const char*>(data.payload) + message.offset;
  const std::size_t room = data.size - message.offset;
  if (message.form == Message::Form::embedded) return {field, strnlen(field, std::min(room, message.longest))};
  const void* target = nullptr;
  if (room >= sizeof target) std::memcpy(static_cast<void*>(&target), field, sizeof target);
  if (target == nullptr) return {};
  if (message.form == Message::Form::registered) return *static_cast<const std::string*>(target);
  return {static_cast<const char*>(target), strnlen(static_cast<const char*>(target), message.longest)};
}

// Returns the last message among the payloads, or else the name of the first schema that has a name.
std::string_view name_of(nvtxDomainHandle_t domain, const nvtxPayloadData_t* payloads, std::size_t count) {
  std::string_view name;
  for (const nvtxPayloadData_t& data : std::span(payloads, payloads != nullptr ? count : 0)) {
    const Schema* schema = find_schema(domain, data.schemaId);
    if (schema == nullptr) continue;
    const std::string_view message = schema->message ? read_message(*schema->message, data) : "";
    if (!message.empty()) name = message;
    if (name.empty() && schema->name != nullptr) name = *schema->name;
  }
  return name;
}

// `event` is mark, push or start.
template <auto event>
auto with_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* payloads, std::size_t count) {
  return event(reinterpret_cast<Domain>(domain), name_of(domain, payloads, count));
}

int pop_with_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* /*payloads*/, std::size_t /*count*/) {
  return pop(reinterpret_cast<Domain>(domain));
}

void end_with_payload(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t range, const nvtxPayloadData_t* /*payloads*/,
                      std::size_t /*count*/) {
  end(range);
}

std::uint8_t is_enabled(nvtxDomainHandle_t /*domain*/) { return 1; }

template <auto function>
void set(const nvtxExtModuleSegment_t& segment, std::size_t slot) {
  if (slot < segment.slotCount) segment.functionSlots[slot] = reinterpret_cast<std::intptr_t>(&Guarded<function>::call);
}

// The first item gives the number of items.
void note_plain_types(const nvtxPayloadEntryTypeInfo_t* types) {
  if (types == nullptr) return;
  for (std::size_t type = 1; type < std::min<std::size_t>(types[0].size, plain_types.size()); ++type)
    plain_types[type] = types[type];
}

}  // namespace

// NVTX calls this once for each extension in each binary, and disables the functions that are left unset. The agent
// sets none for other extensions, or for versions of the payload extension whose structs differ.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* module) {
  if (module == nullptr || module->structSize < sizeof *module) return 0;
  if (module->moduleId != NVTX_EXT_PAYLOAD_MODULEID || module->compatId != NVTX_EXT_PAYLOAD_COMPATID ||
      module->segmentsCount == 0) {
    return 1;
  }
  note_plain_types(static_cast<const nvtxPayloadEntryTypeInfo_t*>(module->extInfo));
  const nvtxExtModuleSegment_t& segment = module->segments[0];
  set<register_schema>(segment, NVTX3EXT_CBID_nvtxPayloadSchemaRegister);
  set<with_payload<mark>>(segment, NVTX3EXT_CBID_nvtxMarkPayload);
  set<with_payload<push>>(segment, NVTX3EXT_CBID_nvtxRangePushPayload);
  set<pop_with_payload>(segment, NVTX3EXT_CBID_nvtxRangePopPayload);
  set<with_payload<start>>(segment, NVTX3EXT_CBID_nvtxRangeStartPayload);
  set<end_with_payload>(segment, NVTX3EXT_CBID_nvtxRangeEndPayload);
  set<is_enabled>(segment, NVTX3EXT_CBID_nvtxDomainIsEnabled);
  was_injected = true;
  return 1;
}

}  // namespace memtoll::nvtx
#endif
