// The part of the driver API that package gpu uses, for one card.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>
#include <memory>
#include <set>

#include "standin.h"

struct CUctx_st {
  int retained;
  CUresult fault;  // as on a card, a kernel's fault lasts until the context is destroyed
};

// A stream does nothing until it is synchronised, which is the latest that a card could.
struct CUstream_st {
  std::vector<std::function<CUresult()>> queue;
};

struct CUmod_st : Module {};

// A node is one launch. Only graphs that are chains are supported.
struct CUgraphNode_st {
  const Function *function;
  Dim3 grid, block;
  std::vector<unsigned long long> args;
};

struct CUgraph_st {
  std::list<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  CUgraph original;
  std::vector<std::pair<CUgraphNode, CUgraphNode_st>> nodes;  // each original, with its own copy
};

namespace {
constexpr size_t totalBytes = size_t(4) << 30, maxSharedBytes = 48 << 10, alignment = 256;

// No 32-bit index of an 8-byte element reaches past the unmapped room on each side of an allocation.
constexpr size_t guardBytes = size_t(32) << 30;

// Memory starts as these bytes, which are NaN as floats and as doubles.
constexpr char poison = char(0xff);

// A Region is an allocation. It ends as near to its guard as its alignment allows.
struct Region {
  char *begin, *pages;
  size_t size, pageBytes;

  explicit Region(size_t size) : size(size), pageBytes(roundUp(size, getpagesize())) {
    void *room = mmap(nullptr, pageBytes + 2 * guardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    pages = (char *)room + guardBytes, begin = pages + pageBytes - roundUp(size, alignment);
    if (room == MAP_FAILED || mprotect(pages, pageBytes, PROT_READ | PROT_WRITE)) throw std::bad_alloc();
    memset(pages, poison, pageBytes);
  }
  Region(const Region &) = delete;
  ~Region() { munmap(pages - guardBytes, pageBytes + 2 * guardBytes); }

  static size_t roundUp(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

  // overrun reports a write to the rest of the first or last page, which no guard can cover.
  bool overrun() const {
    const auto written = [](char c) { return c != poison; };
    return std::any_of(pages, begin, written) || std::any_of(begin + size, pages + pageBytes, written);
  }
};

using Regions = std::map<const char *, std::unique_ptr<Region>, std::greater<>>;

CUctx_st primary;
thread_local CUcontext current;
Regions device, pinned;
std::set<CUstream> streams;
std::set<CUmodule> modules;
std::set<CUgraph> graphs;
std::set<CUgraphExec> executables;
std::set<const Function *> functions;

bool holds(const Regions &regions, const void *start, size_t size) {
  const auto found = regions.lower_bound((const char *)start);
  return found != regions.end() && size <= found->second->size && size_t((const char *)start - found->first) <= found->second->size - size;
}

char *allocate(Regions &regions, size_t size) {
  auto region = std::make_unique<Region>(size);
  char *begin = region->begin;
  regions[begin] = std::move(region), counters.allocations++, counters.live++;
  return begin;
}

CUresult drain(CUstream stream) {
  for (const auto &work : stream->queue) {
    if (!primary.fault) primary.fault = work();
  }
  stream->queue.clear();
  return primary.fault;
}

// released ends a call that frees something. It frees even when it fails, so what stays live was never released.
CUresult released() {
  counters.live--;
  const CUresult failure = injected();
  return failure ? failure : primary.fault;
}

bool within(Dim3 size, Dim3 most) {
  return size.x && size.y && size.z && size.x <= most.x && size.y <= most.y && size.z <= most.z;
}
}  // namespace

#define REQUIRE(condition, code) \
  if (!(condition)) return violation(CUDA_ERROR_##code, std::string(__func__) + " requires " #condition)
#define TRY(call) \
  if (const CUresult failure = (call)) return failure
#define LOCK std::lock_guard guard(lock)
#define IN_CONTEXT \
  LOCK;            \
  REQUIRE(current && current->retained, INVALID_CONTEXT)
#define ENTER      \
  IN_CONTEXT;      \
  TRY(injected()); \
  TRY(primary.fault)
#define ON_DEVICE(ordinal) \
  LOCK;                    \
  TRY(injected());         \
  REQUIRE(ordinal == 0, INVALID_DEVICE)

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }

CUresult cuDriverGetVersion(int *version) {
  *version = 13020;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  LOCK;
  TRY(injected());
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *card, int ordinal) {
  ON_DEVICE(ordinal);
  *card = 0;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice card) {
  ON_DEVICE(card);
  snprintf(name, size, "stand-in");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice card) {
  ON_DEVICE(card);
  const bool major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
  REQUIRE(major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, NOT_SUPPORTED);
  *value = major ? machine.capability / 10 : machine.capability % 10;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice card) {
  ON_DEVICE(card);
  *context = &primary, primary.retained++, counters.live++;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice card) {
  LOCK;
  REQUIRE(card == 0 && primary.retained, INVALID_CONTEXT);
  if (--primary.retained > 0) return released();
  primary.fault = CUDA_SUCCESS;
  TRY(released());
  REQUIRE(device.empty() && pinned.empty() && streams.empty() && modules.empty() && graphs.empty() && executables.empty(), ILLEGAL_STATE);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  LOCK;
  TRY(injected());
  REQUIRE(!context || (context == &primary && primary.retained), INVALID_CONTEXT);
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  ENTER;
  *free = totalBytes - counters.deviceBytes, *total = totalBytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  ENTER;
  REQUIRE(size > 0, INVALID_VALUE);
  if (size > totalBytes - counters.deviceBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = (CUdeviceptr)allocate(device, size), counters.deviceBytes += size;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **address, size_t size) {
  ENTER;
  REQUIRE(size > 0, INVALID_VALUE);
  *address = allocate(pinned, size);
  return CUDA_SUCCESS;
}

namespace {
// idle reports whether no work is queued for the calling thread's streams, which are the ones that it made.
thread_local std::set<CUstream> own;
bool idle() {
  return std::all_of(own.begin(), own.end(), [](CUstream s) { return !streams.count(s) || s->queue.empty(); });
}

CUresult release(Regions &regions, const void *address) {
  const auto found = regions.find((const char *)address);
  REQUIRE(found != regions.end(), INVALID_VALUE);
  REQUIRE(idle(), ILLEGAL_STATE);
  const bool overrun = found->second->overrun();
  if (&regions == &device) counters.deviceBytes -= found->second->size;
  regions.erase(found);
  TRY(released());
  REQUIRE(!overrun, ILLEGAL_ADDRESS);
  return CUDA_SUCCESS;
}
}  // namespace

CUresult cuMemFree(CUdeviceptr address) {
  IN_CONTEXT;
  return release(device, (void *)address);
}

CUresult cuMemFreeHost(void *address) {
  IN_CONTEXT;
  return release(pinned, address);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  ENTER;
  REQUIRE(flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
  streams.insert(*stream = new CUstream_st), own.insert(*stream), counters.live++;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  IN_CONTEXT;
  REQUIRE(streams.count(stream), INVALID_HANDLE);
  if (const CUresult failure = injected()) return stream->queue.clear(), failure;
  return drain(stream);
}

CUresult cuStreamDestroy(CUstream stream) {
  IN_CONTEXT;
  REQUIRE(streams.erase(stream), INVALID_HANDLE);
  drain(stream), own.erase(stream);
  delete stream;
  return released();
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void *src, size_t size, CUstream stream) {
  ENTER;
  REQUIRE(streams.count(stream), INVALID_HANDLE);
  REQUIRE(holds(device, (void *)dst, size) && holds(pinned, src, size), INVALID_VALUE);
  stream->queue.push_back([=] { return memcpy((void *)dst, src, size), CUDA_SUCCESS; });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *dst, CUdeviceptr src, size_t size, CUstream stream) {
  ENTER;
  REQUIRE(streams.count(stream), INVALID_HANDLE);
  REQUIRE(holds(pinned, dst, size) && holds(device, (void *)src, size), INVALID_VALUE);
  stream->queue.push_back([=] { return memcpy(dst, (void *)src, size), CUDA_SUCCESS; });
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  ENTER;
  auto loaded = std::make_unique<CUmod_st>();
  TRY(load((const char *)image, *loaded));
  for (const auto &[name, function] : *loaded) functions.insert(&function);
  modules.insert(*module = loaded.release()), counters.live++;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  ENTER;
  REQUIRE(modules.count(module), INVALID_HANDLE);
  REQUIRE(module->count(name), NOT_FOUND);
  *function = (CUfunction)&module->at(name);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  IN_CONTEXT;
  REQUIRE(idle(), ILLEGAL_STATE);
  REQUIRE(modules.erase(module), INVALID_HANDLE);
  for (const auto &[name, function] : *module) functions.erase(&function);
  delete module;
  return released();
}

namespace {
// The limits are those of every compute capability from 5.0 on.
CUresult describe(CUgraphNode_st &node, const CUDA_KERNEL_NODE_PARAMS &p) {
  const Function *function = (const Function *)p.func;
  const Dim3 grid = {p.gridDimX, p.gridDimY, p.gridDimZ}, block = {p.blockDimX, p.blockDimY, p.blockDimZ};
  REQUIRE(functions.count(function), INVALID_HANDLE);
  REQUIRE(within(grid, {0x7fffffff, 65535, 65535}), INVALID_VALUE);
  REQUIRE(within(block, {1024, 1024, 64}) && block.x * block.y * block.z <= function->maxThreads, INVALID_VALUE);
  REQUIRE(function->sharedBytes + p.sharedMemBytes <= maxSharedBytes, INVALID_VALUE);
  REQUIRE(!p.extra, NOT_SUPPORTED);
  node = {function, grid, block, std::vector<unsigned long long>(function->kernel->args)};
  for (size_t i = 0; i < node.args.size(); i++) memcpy(&node.args[i], p.kernelParams[i], sizeof node.args[i]);
  return CUDA_SUCCESS;
}

void enqueue(CUstream stream, const CUgraphNode_st &node) {
  stream->queue.push_back([=] { return execute(*node.function, node.grid, node.block, node.args.data()); });
  counters.launches++;
}
}  // namespace

CUresult cuLaunchKernel(CUfunction handle, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned dynamicBytes, CUstream stream, void **params, void **extra) {
  ENTER;
  REQUIRE(streams.count(stream), INVALID_HANDLE);
  CUgraphNode_st node;
  TRY(describe(node, {handle, gridX, gridY, gridZ, blockX, blockY, blockZ, dynamicBytes, params, extra, nullptr, nullptr}));
  enqueue(stream, node);
  return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  ENTER;
  REQUIRE(flags == 0, INVALID_VALUE);
  graphs.insert(*graph = new CUgraph_st), counters.live++;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *earlier, size_t count, const CUDA_KERNEL_NODE_PARAMS *params) {
  ENTER;
  REQUIRE(graphs.count(graph), INVALID_HANDLE);
  REQUIRE(graph->nodes.empty() ? count == 0 : count == 1 && *earlier == &graph->nodes.back(), NOT_SUPPORTED);
  CUgraphNode_st made;
  TRY(describe(made, *params));
  *node = &graph->nodes.emplace_back(made);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  ENTER;
  REQUIRE(graphs.count(graph) && flags == 0, INVALID_VALUE);
  executables.insert(*executable = new CUgraphExec_st{graph, {}}), counters.live++;
  for (CUgraphNode_st &node : graph->nodes) (*executable)->nodes.emplace_back(&node, node);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *params) {
  ENTER;
  REQUIRE(executables.count(executable) && graphs.count(executable->original), INVALID_HANDLE);
  const auto found = std::find_if(executable->nodes.begin(), executable->nodes.end(), [=](auto &pair) { return pair.first == node; });
  REQUIRE(found != executable->nodes.end(), INVALID_VALUE);
  return describe(found->second, *params);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  ENTER;
  REQUIRE(executables.count(executable) && streams.count(stream), INVALID_HANDLE);
  for (const auto &pair : executable->nodes) enqueue(stream, pair.second);
  counters.replays++;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  IN_CONTEXT;
  REQUIRE(executables.erase(executable), INVALID_HANDLE);
  delete executable;
  return released();
}

CUresult cuGraphDestroy(CUgraph graph) {
  IN_CONTEXT;
  REQUIRE(graphs.erase(graph), INVALID_HANDLE);
  delete graph;
  return released();
}
