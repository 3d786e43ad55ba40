// The entry point that NVTX calls once for each binary that uses NVTX, and the callbacks that the agent installs there.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>

#include "nvtx/events.hpp"
#include "nvtx/guarded.hpp"
#include "nvtx/ranges.hpp"
#include "stacks/utf8.hpp"

namespace memtoll::nvtx {
namespace {

using Attributes = const nvtxEventAttributes_t*;

// A name in any of NVTX's forms, as UTF-8.
class Name {
 public:
  explicit Name(const char* text) { set(text); }
  explicit Name(const wchar_t* text) { set(text); }
  explicit Name(Attributes event) {
    if (event == nullptr || event->size < offsetof(nvtxEventAttributes_t, message) + sizeof event->message) return;
    if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) set(event->message.ascii);
    if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE) set(event->message.unicode);
    if (event->messageType == NVTX_MESSAGE_TYPE_REGISTERED && event->message.registered != nullptr) {
      view_ = *reinterpret_cast<const std::string*>(event->message.registered);
    }
  }
  Name(const Name&) = delete;

  operator std::string_view() const { return view_; }

 private:
  void set(const char* text) {
    if (text != nullptr) view_ = {text, strnlen(text, kMaxNameBytes)};
  }
  void set(const wchar_t* text) {
    for (; text != nullptr && *text != 0 && converted_.size() < kMaxNameBytes; ++text) {
      stacks::append_utf8(converted_, static_cast<std::uint32_t>(*text));
    }
    view_ = converted_;
  }

  std::string converted_;
  std::string_view view_;
};

Domain domain_of(nvtxDomainHandle_t handle) { return reinterpret_cast<Domain>(handle); }

template <class Handle>
Handle handle_of(std::string_view text) {
  return reinterpret_cast<Handle>(const_cast<std::string*>(intern(text)));
}

// `Text` is const char*, const wchar_t* or Attributes.
template <class Text>
struct Calls {
  static void mark_in(nvtxDomainHandle_t domain, Text text) { nvtx::mark(domain_of(domain), Name(text)); }
  static nvtxRangeId_t start_in(nvtxDomainHandle_t domain, Text text) {
    return nvtx::start(domain_of(domain), Name(text));
  }
  static int push_in(nvtxDomainHandle_t domain, Text text) { return nvtx::push(domain_of(domain), Name(text)); }
  static void mark(Text text) { mark_in(nullptr, text); }
  static nvtxRangeId_t start(Text text) { return start_in(nullptr, text); }
  static int push(Text text) { return push_in(nullptr, text); }
  static void name_thread(std::uint32_t thread, Text text) { nvtx::name_thread(thread, Name(text)); }
  static nvtxDomainHandle_t create_domain(Text text) { return handle_of<nvtxDomainHandle_t>(Name(text)); }
  static nvtxStringHandle_t register_string(nvtxDomainHandle_t /*domain*/, Text text) {
    return handle_of<nvtxStringHandle_t>(Name(text));
  }
};
using Narrow = Calls<const char*>;
using Wide = Calls<const wchar_t*>;
using Extended = Calls<Attributes>;

void end_in(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t range) { end(range); }
int pop_in(nvtxDomainHandle_t domain) { return pop(domain_of(domain)); }
int pop_default() { return pop(nullptr); }

// One of NVTX's tables of function pointers. Entries that are not set do nothing.
class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &entries_, &size_) == 0 || entries_ == nullptr) size_ = 0;
  }

  template <auto function>
  void set(unsigned id) {
    if (id >= size_ || entries_[id] == nullptr) return;
    *entries_[id] = reinterpret_cast<NvtxFunctionPointer>(&Guarded<function>::call);
  }

 private:
  NvtxFunctionTable entries_ = nullptr;
  unsigned size_ = 0;
};

void fill_core(Table table) {
  table.set<Extended::mark>(NVTX_CBID_CORE_MarkEx);
  table.set<Narrow::mark>(NVTX_CBID_CORE_MarkA);
  table.set<Wide::mark>(NVTX_CBID_CORE_MarkW);
  table.set<Extended::start>(NVTX_CBID_CORE_RangeStartEx);
  table.set<Narrow::start>(NVTX_CBID_CORE_RangeStartA);
  table.set<Wide::start>(NVTX_CBID_CORE_RangeStartW);
  table.set<end>(NVTX_CBID_CORE_RangeEnd);
  table.set<Extended::push>(NVTX_CBID_CORE_RangePushEx);
  table.set<Narrow::push>(NVTX_CBID_CORE_RangePushA);
  table.set<Wide::push>(NVTX_CBID_CORE_RangePushW);
  table.set<pop_default>(NVTX_CBID_CORE_RangePop);
  table.set<Narrow::name_thread>(NVTX_CBID_CORE_NameOsThreadA);
  table.set<Wide::name_thread>(NVTX_CBID_CORE_NameOsThreadW);
}

void fill_domains(Table table) {
  table.set<Extended::mark_in>(NVTX_CBID_CORE2_DomainMarkEx);
  table.set<Extended::start_in>(NVTX_CBID_CORE2_DomainRangeStartEx);
  table.set<end_in>(NVTX_CBID_CORE2_DomainRangeEnd);
  table.set<Extended::push_in>(NVTX_CBID_CORE2_DomainRangePushEx);
  table.set<pop_in>(NVTX_CBID_CORE2_DomainRangePop);
  table.set<Narrow::register_string>(NVTX_CBID_CORE2_DomainRegisterStringA);
  table.set<Wide::register_string>(NVTX_CBID_CORE2_DomainRegisterStringW);
  table.set<Narrow::create_domain>(NVTX_CBID_CORE2_DomainCreateA);
  table.set<Wide::create_domain>(NVTX_CBID_CORE2_DomainCreateW);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  if (export_table == nullptr) return 0;
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr || callbacks->struct_size < sizeof *callbacks) return 0;
  fill_core({*callbacks, NVTX_CB_MODULE_CORE});
  fill_domains({*callbacks, NVTX_CB_MODULE_CORE2});
  was_injected = true;
  return 1;
}

}  // namespace memtoll::nvtx
