#include "cupti/library.hpp"

#include <cupti_version.h>
#include <dlfcn.h>

#include <stdexcept>

#include "memtoll/reasons.hpp"

namespace memtoll::agent {
namespace {

template <class Function>
void look_for(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
}

template <class Function>
void find(void* library, const std::string& path, const char* name, Function& function) {
  look_for(library, name, function);
  if (function == nullptr) throw std::runtime_error(path + " has no function " + name);
}

}  // namespace

Cupti::Cupti(const std::string& name) : path(name) {
  void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  decltype(&cuptiGetVersion) get_version = nullptr;
  find(library, path, "cuptiGetVersion", get_version);
  if (Dl_info info{}; dladdr(reinterpret_cast<void*>(get_version), &info) != 0) path = info.dli_fname;
  if (get_version(&version) != CUPTI_SUCCESS) throw std::runtime_error(path + " does not tell its version");
  // The CUPTI of CUDA 11.8 reports the same version number as that of 12.1, so only its soname tells them apart.
  too_old = version < kCupti12 || dlopen("libcupti.so.11.8", RTLD_LAZY | RTLD_NOLOAD) == library;
  if (too_old) return;

  find(library, path, "cuptiGetResultString", result_string);
  find(library, path, "cuptiGetTimestamp", timestamp);
  find(library, path, "cuptiSubscribe", subscribe);
  find(library, path, "cuptiUnsubscribe", unsubscribe);
  find(library, path, "cuptiEnableCallback", enable_callback);
  find(library, path, "cuptiGetCallbackName", callback_name);
  find(library, path, "cuptiGetStreamIdEx", stream_id);
  find(library, path, "cuptiActivitySetAttribute", set_attribute);
  find(library, path, "cuptiActivityRegisterCallbacks", register_buffers);
  find(library, path, "cuptiActivityEnable", enable);
  find(library, path, "cuptiActivityConfigureUnifiedMemoryCounter", configure_um);
  find(library, path, "cuptiActivityFlushAll", flush_all);
  find(library, path, "cuptiActivityGetNextRecord", next_record);
  find(library, path, "cuptiActivityGetNumDroppedRecords", dropped_records);
  find(library, path, "cuptiActivityDisable", disable);
  look_for(library, "cuptiActivityEnableAndDump", enable_and_dump);
  look_for(library, "cuptiActivityRegisterTimestampCallback", register_clock);
  look_for(library, "cuptiSetThreadIdType", set_thread_ids);
  look_for(library, "cuptiActivityEnableRuntimeApi", enable_runtime_api);
  look_for(library, "cuptiActivityEnableDriverApi", enable_driver_api);
}

std::string Cupti::describe(CUptiResult result) const {
  const char* name = nullptr;
  if (result_string(result, &name) != CUPTI_SUCCESS || name == nullptr) name = "an error";
  return std::string(name) + " (" + std::to_string(result) + ")";
}

std::string_view reason_for(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_NOT_INITIALIZED:
      return reason::cupti_driver_mismatch;
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
      return reason::cupti_in_use;
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return reason::needs_privilege;
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED:
      return reason::um_platform;
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_DEVICE:
      return reason::um_device;
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_NON_P2P_DEVICES:
      return reason::um_no_peer_access;
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_WITH_MPS:
      return reason::um_mps;
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return reason::virtual_gpu;
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
      return reason::confidential_computing;
    default:
      return reason::cupti_failed;
  }
}

}  // namespace memtoll::agent
