#include "analyzer/trace/read/nvprof/callback_ids.hpp"

#include <fmt/core.h>

#include <string_view>

namespace memtoll::read {
namespace {

// Each name, without its prefix, and the ids of its versions. CUPTI never gives an id another meaning.
constexpr std::string_view kRuntime =
    "ConfigureCall=8 DeviceCanAccessPeer=154 DeviceEnablePeerAccess=155 DeviceGetAttribute=200 "
    "DeviceGetStreamPriorityRange=205 DeviceReset=164 DeviceSynchronize=165 DriverGetVersion=1 EventCreate=133 "
    "EventCreateWithFlags=134 EventDestroy=136 EventElapsedTime=139,486 EventQuery=138 EventRecord=135,242 "
    "EventRecordWithFlags=370,371 EventSynchronize=137 Free=22 FreeArray=24 FreeAsync=375,376 FreeHost=26 "
    "FreeMipmappedArray=194 FuncGetAttributes=15 FuncSetAttribute=273 GetDevice=17 GetDeviceCount=3 "
    "GetDeviceProperties=4,440 GetLastError=10 GetSymbolAddress=53 GraphLaunch=311,312 HostAlloc=27 "
    "HostGetDevicePointer=28 HostGetFlags=29 HostRegister=152 HostUnregister=153 Launch=13,213 "
    "LaunchCooperativeKernel=269,270 LaunchCooperativeKernelMultiDevice=272 LaunchKernel=211,214 "
    "LaunchKernelExC=430,431 Malloc=20 Malloc3D=140 Malloc3DArray=141 MallocArray=23 MallocAsync=373,374 "
    "MallocFromPoolAsync=391,392 MallocHost=25 MallocManaged=206 MallocMipmappedArray=192 MallocPitch=21 "
    "MemAdvise=254,448 MemGetInfo=30 MemPrefetchAsync=252,253,449,450 MemPrefetchBatchAsync=487,488 Memcpy=31,215 "
    "Memcpy2D=32,216 Memcpy2DArrayToArray=38,222 Memcpy2DAsync=44,228 Memcpy2DFromArray=36,220 "
    "Memcpy2DFromArrayAsync=46,230 Memcpy2DToArray=34,218 Memcpy2DToArrayAsync=45,229 Memcpy3D=144,245 "
    "Memcpy3DAsync=145,246 Memcpy3DBatchAsync=484,485,511,512 Memcpy3DPeer=162,249 Memcpy3DPeerAsync=163,250 "
    "MemcpyArrayToArray=37,221 MemcpyAsync=41,225 MemcpyBatchAsync=482,483,509,510 MemcpyFromArray=35,219 "
    "MemcpyFromArrayAsync=43,227 MemcpyFromSymbol=40,224 MemcpyFromSymbolAsync=48,232 MemcpyPeer=160 "
    "MemcpyPeerAsync=161 MemcpyToArray=33,217 MemcpyToArrayAsync=42,226 MemcpyToSymbol=39,223 "
    "MemcpyToSymbolAsync=47,231 Memset=49,233 Memset2D=50,234 Memset2DAsync=52,236 Memset3D=142,243 "
    "Memset3DAsync=143,244 MemsetAsync=51,235 OccupancyMaxActiveBlocksPerMultiprocessor=207,210 "
    "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags=251 PeekAtLastError=11 PointerGetAttributes=151 "
    "ProfilerStart=171 ProfilerStop=172 SetDevice=16 SetupArgument=9 StreamCreate=129 StreamCreateWithFlags=198 "
    "StreamCreateWithPriority=202 StreamDestroy=130,201 StreamIsCapturing=317,318 StreamQuery=132,240 "
    "StreamSynchronize=131,239 StreamWaitEvent=147,247 ThreadSynchronize=126 ";

constexpr std::string_view kDriver =
    "CtxCreate=10,235,645,757 CtxDestroy=11,322 CtxGetCurrent=304 CtxGetDevice=16,795 CtxSetCurrent=303 "
    "CtxSynchronize=17,800 DeviceCanAccessPeer=312 DeviceGet=3 DeviceGetAttribute=9 DeviceGetCount=4 DeviceGetName=5 "
    "DeviceGetPCIBusId=332 DeviceGetUuid=482,647 DevicePrimaryCtxRelease=387,544 DevicePrimaryCtxRetain=386 "
    "DeviceTotalMem=7,259 DriverGetVersion=2 EventCreate=118 EventCreateFromNVNSync=469 EventDestroy=122,325 "
    "EventElapsedTime=123,780 EventQuery=120 EventRecord=119,441 EventRecordWithFlags=587,588 EventSynchronize=121 "
    "FuncGetAttribute=85 FuncSetAttribute=481 GetProcAddress=626,677 GraphLaunch=514,515 Init=1 Launch=115 "
    "LaunchCooperativeKernel=477,478 LaunchCooperativeKernelMultiDevice=480 LaunchKernel=307,442 "
    "LaunchKernelEx=652,653 LibraryLoadData=678 LibraryLoadFromFile=679 LibraryUnload=680 MemAdvise=457,715 "
    "MemAlloc=29,243 MemAllocAsync=598,599 MemAllocFromPoolAsync=611,612 MemAllocHost=37,294 MemAllocManaged=371 "
    "MemAllocPitch=31,244 MemCreate=549 MemFree=33,245 MemFreeAsync=600,601 MemFreeHost=38 MemGetInfo=27,242 "
    "MemHostAlloc=39,271 MemHostGetDevicePointer=40,247 MemHostGetFlags=42 MemHostRegister=301,379 "
    "MemHostUnregister=302 MemMap=551 MemPrefetchAsync=467,468,716,717 MemPrefetchBatchAsync=784,785 MemRelease=550 "
    "MemSetAccess=553 MemUnmap=552 Memcpy=248,305,408 Memcpy2D=56,287,405 Memcpy2DAsync=68,289,424 "
    "Memcpy2DUnaligned=57,288,406 Memcpy3D=58,290,407 Memcpy3DAsync=69,291,425 Memcpy3DBatchAsync=778,779,798,799 "
    "Memcpy3DPeer=320,410 Memcpy3DPeerAsync=321,427 MemcpyAsync=306,418 MemcpyAtoA=55,286,404 MemcpyAtoD=51,284,401 "
    "MemcpyAtoH=54,282,403 MemcpyAtoHAsync=67,283,420 MemcpyBatchAsync=776,777,796,797 MemcpyDtoA=49,285,400 "
    "MemcpyDtoD=47,280,399 MemcpyDtoDAsync=64,281,423 MemcpyDtoH=45,278,398 MemcpyDtoHAsync=62,279,422 "
    "MemcpyHtoA=53,292,402 MemcpyHtoAAsync=66,293,419 MemcpyHtoD=43,276,397 MemcpyHtoDAsync=60,277,421 "
    "MemcpyPeer=318,409 MemcpyPeerAsync=319,426 MemsetD16=73,250,412 MemsetD16Async=218,429 MemsetD2D16=79,253,415 "
    "MemsetD2D16Async=224,432 MemsetD2D32=81,254,416 MemsetD2D32Async=226,433 MemsetD2D8=77,252,414 "
    "MemsetD2D8Async=222,431 MemsetD32=75,251,413 MemsetD32Async=220,430 MemsetD8=71,249,411 MemsetD8Async=216,428 "
    "ModuleGetFunction=23 ModuleGetFunctionCount=737 ModuleGetLoadingMode=673 ModuleLoad=18 ModuleLoadData=19 "
    "ModuleLoadDataEx=20 ModuleLoadFatBinary=21 ModuleUnload=22 PointerGetAttribute=310 PointerGetAttributes=450 "
    "ProfilerStart=308 ProfilerStop=309 StreamCreate=124 StreamCreateForCaptureToCig=783 StreamCreateWithPriority=367 "
    "StreamDestroy=127,326 StreamQuery=125,439 StreamSynchronize=126,440 StreamWaitEvent=295,436 ";

std::string_view look_up(std::string_view table, std::uint32_t id) {
  for (const char* around : {"=,", "= ", ",,", ", "}) {
    const std::size_t at = table.find(fmt::format("{}{}{}", around[0], id, around[1]));
    if (at == std::string_view::npos) continue;
    const std::string_view entry = table.substr(table.rfind(' ', at) + 1);
    return entry.substr(0, entry.find('='));
  }
  return {};
}

}  // namespace

std::string runtime_call_name(std::uint32_t callback_id) {
  const std::string_view name = look_up(kRuntime, callback_id);
  return name.empty() ? fmt::format("cuda runtime call {}", callback_id) : fmt::format("cuda{}", name);
}

std::string driver_call_name(std::uint32_t callback_id) {
  const std::string_view name = look_up(kDriver, callback_id);
  return name.empty() ? fmt::format("driver call {}", callback_id) : fmt::format("cu{}", name);
}

}  // namespace memtoll::read
