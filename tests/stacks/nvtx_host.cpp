// nvtx_host SCENE CAPTURE: uses NVTX through NVIDIA's own headers, and prints what the calls return.
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "probe.h"

namespace {

const char* capture = nullptr;

void show(long value) { std::printf("%ld\n", value); }

nvtxEventAttributes_t event(nvtxMessageType_t type, nvtxMessageValue_t message) {
  return {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = type, .message = message};
}

void forms() {
  nvtxMarkA("mark");
  nvtxMarkW(L"wide \u00e9\u4e16\U0001F600");
  nvtxMarkA(nullptr);
  nvtxMarkEx(nullptr);
  nvtxRangeEnd(nvtxRangeStartW(L"started"));
  nvtxRangePushW(L"pushed");
  nvtxRangePop();
  for (const std::size_t length : {31, 32, 33, 64, 5000}) nvtxMarkA(std::string(length, 'x').c_str());
  nvtxDomainHandle_t domain = nvtxDomainCreateW(L"io");
  const auto registered =
      event(NVTX_MESSAGE_TYPE_REGISTERED, {.registered = nvtxDomainRegisterStringA(domain, "kept")});
  const auto wide = event(NVTX_MESSAGE_TYPE_UNICODE, {.unicode = L"read"});
  nvtxDomainMarkEx(domain, &registered);
  nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &wide));
  nvtxDomainDestroy(domain);
}

void depths() {
  const auto inner = event(NVTX_MESSAGE_TYPE_ASCII, {.ascii = "inner"});
  show(nvtxRangePushA("outer"));
  show(nvtxDomainRangePushEx(nvtxDomainCreateA("io"), &inner));
  show(nvtxRangePushEx(&inner));
  show(nvtxRangePop());
  show(nvtxRangePop());
  show(nvtxRangePop());
  show(nvtxDomainRangePop(nvtxDomainCreateA("io")));
}

std::uint64_t schema(nvtxDomainHandle_t domain, const char* name, std::vector<nvtxPayloadSchemaEntry_t> entries) {
  const nvtxPayloadSchemaAttr_t attributes{
      .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
      .name = name,
      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
      .entries = entries.data(),
      .numEntries = entries.size()};
  return nvtxPayloadSchemaRegister(domain, &attributes);
}

void payloads() {
  constexpr std::uint64_t kMessage = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE;
  constexpr std::uint64_t kText = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING;
  nvtxDomainHandle_t io = nvtxDomainCreateA("io");
  const struct Data {
    std::int32_t number;
    const char* pointer;
    nvtxStringHandle_t registered;
    char embedded[8];
  } data{1, "pointed to", nvtxDomainRegisterStringA(io, "registered"), "fixed.."};
  const auto described_by = [&](std::vector<nvtxPayloadSchemaEntry_t> entries) {
    return nvtxPayloadData_t{schema(io, "schema", std::move(entries)), sizeof data, &data};
  };
  const nvtxPayloadSchemaEntry_t number{.type = NVTX_PAYLOAD_ENTRY_TYPE_INT32};
  const nvtxPayloadSchemaEntry_t unknown{.type = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START};
  const auto pointer = described_by({number, {.flags = kMessage, .type = kText}});
  const auto registered = described_by({{.flags = kMessage,
                                         .type = NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE,
                                         .offset = offsetof(Data, registered)}});
  const auto embedded =
      described_by({{.flags = kMessage, .type = kText, .arrayOrUnionDetail = 5, .offset = offsetof(Data, embedded)}});
  const auto unplaced = described_by({unknown, {.flags = kMessage, .type = kText}});
  const nvtxPayloadData_t cut_short{pointer.schemaId, offsetof(Data, pointer) + 4, &data};

  show(nvtxDomainIsEnabled(io));
  show(nvtxRangePushPayload(io, &pointer, 1));
  show(nvtxRangePushPayload(io, &registered, 1));
  show(nvtxDomainRangePop(io));
  show(nvtxRangePopPayload(io, nullptr, 0));
  nvtxRangeEndPayload(io, nvtxRangeStartPayload(io, &embedded, 1), nullptr, 0);
  nvtxMarkPayload(io, &unplaced, 1);
  nvtxMarkPayload(io, &cut_short, 1);
  nvtxMarkPayload(nullptr, &pointer, 1);  // The schema belongs to another domain.
}

void open_ranges() {
  nvtxRangePushA("never ends");
  nvtxRangePushA("spans a tick");
  probe_write(capture);
  nvtxRangePop();
}

// Ranges end on other threads while the writer runs.
void threads() {
  std::vector<std::jthread> all;
  for (int index = 0; index < 4; ++index) {
    all.emplace_back([index, handed = nvtxRangeStartA("handed over")] {
      const std::string name = "a worker whose name fills several records, number " + std::to_string(index);
      nvtxNameOsThreadA(static_cast<std::uint32_t>(index % 2 == 0 ? syscall(SYS_gettid) : pthread_self()),
                        name.c_str());
      for (int round = 0; round < 2000; ++round) {
        nvtxRangePushA(name.c_str());
        nvtxRangePop();
      }
      nvtxRangeEnd(handed);
    });
    probe_write(capture);
  }
}

// Nothing drains the queue, as before CUDA starts.
void flood() {
  nvtxRangePushA("first");
  for (int round = 0; round < 300'000; ++round) {
    nvtxRangePushA("step");
    nvtxRangePop();
  }
  show(nvtxRangePop());
}

void unbalanced() {
  for (int round = 0; round < 5000; ++round) nvtxRangePushA("deep");
  show(nvtxRangePop());
  nvtxRangeEnd(0);
  nvtxRangeEnd(~nvtxRangeId_t{0});
}

void forked() {
  nvtxRangePushA("parent");
  if (fork() == 0) {
    nvtxRangePop();
    nvtxRangeEnd(nvtxRangeStartA("child"));
    probe_write(capture);
    _exit(0);
  }
  wait(nullptr);
  _exit(0);
}

// Prints how many children could register a name, of those forked while another thread kept doing so.
void forked_while_registering() {
  const std::string name(1000, 'x');
  nvtxDomainRegisterStringA(nullptr, name.c_str());
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) nvtxDomainRegisterStringA(nullptr, name.c_str());
  });
  int children = 0;
  for (int status = 0; children < 100; ++children) {
    if (fork() == 0) {
      alarm(20);
      _exit(nvtxDomainRegisterStringA(nullptr, "child") != nullptr ? 0 : 1);
    }
    if (wait(&status) < 0 || status != 0) break;
  }
  show(children);
}

void watched() {
  probe_watch("train", [](bool opened) { show(opened ? 1 : 0); });
  for (const char* name : {"load", "train", "step"}) nvtxRangePushA(name);
  nvtxRangePop();
  show(-1);
  nvtxRangePop();
  nvtxRangePop();
}

}  // namespace

int main(int /*count*/, char** words) {
  capture = words[2];
  const std::map<std::string, void (*)()> scenes{{"forms", forms},      {"depths", depths},
                                                 {"open", open_ranges}, {"threads", threads},
                                                 {"flood", flood},      {"unbalanced", unbalanced},
                                                 {"forked", forked},    {"registering", forked_while_registering},
                                                 {"watched", watched},  {"payloads", payloads}};
  scenes.find(words[1])->second();
  if (capture != nullptr) probe_write(capture);
}
