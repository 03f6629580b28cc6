// Runs a launch one block at a time. A thread runs on a fiber until it ends or
// reaches a barrier, and only then does the next one start: so a missing barrier
// gives a wrong answer every time. A thread that ends hands its fiber to the
// next, so a kernel without barriers switches no stacks.
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>

#include "standin.h"

Place standin_place;

namespace {
constexpr unsigned maxThreads = 1024, lanes = 32;

// A context for __builtin_setjmp, which unlike swapcontext makes no system call.
using Context = void *[5];

struct Fiber {
  Context start, paused;
  Dim3 thread;
  int site;
  enum { ended, atBarrier, atVote } state;
  bool yes;
  char stack[64 << 10];
};

Fiber fibers[maxThreads], *running;
Context scheduler;

// The block in progress.
const Kernel *kernel;
const unsigned long long *arguments;
Dim3 order[maxThreads];
unsigned threads, started;

[[noreturn, gnu::noipa]] void jump(Context to) { __builtin_longjmp(to, 1); }

[[gnu::noipa]] void transfer(Context from, Context to) {
  if (!__builtin_setjmp(from)) jump(to);
}

[[noreturn, gnu::noipa]] void runThreads() {
  while (started < threads) {
    standin_place.thread = running->thread = order[started++];
    kernel->run(arguments);
  }
  running->state = Fiber::ended;
  jump(scheduler);
}

// fiberBase never returns, so its fiber can be started again and again, even after a fault.
void fiberBase() {
  if (!__builtin_setjmp(running->start)) jump(scheduler);
  runThreads();
}

[[gnu::noipa]] void prepare(Fiber &fiber) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
  makecontext(&context, fiberBase, 0);
  running = &fiber;
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

// release lets some fibers go on, if there are so many that all wait in that way at one site.
bool release(const std::vector<Fiber *> &group, size_t count, int state) {
  const auto waits = [&](const Fiber *f) { return f->state == state && f->site == group[0]->site; };
  if (group.size() != count || !std::all_of(group.begin(), group.end(), waits)) return false;
  const bool any = std::any_of(group.begin(), group.end(), [](const Fiber *f) { return f->yes; });
  for (Fiber *fiber : group) {
    running = fiber, standin_place.thread = fiber->thread, fiber->yes = any;
    transfer(scheduler, fiber->paused);
  }
  return true;
}

// runBlock reports whether all threads met at the same barriers, and each warp's at the same votes.
bool runBlock() {
  static std::vector<Fiber *> all, warps[maxThreads / lanes];
  all.clear();
  for (started = 0; started < threads;) {
    running = &fibers[all.size()];
    transfer(scheduler, running->start);
    if (running->state != Fiber::ended) all.push_back(running);
  }
  for (auto &warp : warps) warp.clear();
  for (Fiber *fiber : all) warps[fiber->thread.x / lanes].push_back(fiber);
  do {
    for (const auto &warp : warps) {
      while (release(warp, lanes, Fiber::atVote)) {
      }
    }
  } while (release(all, threads, Fiber::atBarrier));
  return std::all_of(all.begin(), all.end(), [](const Fiber *f) { return f->state == Fiber::ended; });
}

// A fault in a kernel ends its launch. Any other goes to the Go runtime's handler.
[[gnu::tls_model("initial-exec")]] thread_local sigjmp_buf *onFault;
struct sigaction previous[NSIG];

void handleFault(int signal, siginfo_t *info, void *context) {
  if (onFault) siglongjmp(*onFault, 1);
  previous[signal].sa_sigaction(signal, info, context);
}

void setUp() {
  for (Fiber &fiber : fibers) prepare(fiber);
  struct sigaction action = {};
  action.sa_sigaction = handleFault, action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&action.sa_mask);
  for (int signal : {SIGSEGV, SIGILL, SIGTRAP}) sigaction(signal, &action, &previous[signal]);
}

size_t volume(Dim3 size) { return size_t(size.x) * size.y * size.z; }

Dim3 nth(size_t i, Dim3 size, bool backwards) {
  if (backwards) i = volume(size) - 1 - i;
  return {unsigned(i % size.x), unsigned(i / size.x % size.y), unsigned(i / size.x / size.y)};
}

[[gnu::noipa]] bool runGrid(Dim3 grid, Dim3 block) {
  // The order of blocks and threads changes, so that nothing can rely on it.
  static unsigned launches;
  const unsigned backwards = ++launches * 2654435761u >> 30;
  threads = volume(block), standin_place.gridSize = grid, standin_place.blockSize = block;
  for (unsigned i = 0; i < threads; i++) order[i] = nth(i, block, backwards & 1);
  memset(kernel->sharedBegin, 0xff, kernel->sharedEnd - kernel->sharedBegin);
  for (size_t i = 0; i < volume(grid); i++) {
    standin_place.block = nth(i, grid, backwards & 2);
    if (!runBlock()) return false;
  }
  return true;
}
}  // namespace

void standin_barrier(int site) {
  running->site = site, running->state = Fiber::atBarrier;
  transfer(running->paused, scheduler);
}

bool standin_vote(int site, unsigned mask, bool yes) {
  if (~mask) __builtin_trap();
  running->site = site, running->state = Fiber::atVote, running->yes = yes;
  transfer(running->paused, scheduler);
  return running->yes;
}

CUresult execute(const Function &function, Dim3 grid, Dim3 block, const unsigned long long *args) {
  static std::once_flag once;
  std::call_once(once, setUp);
  kernel = function.kernel, arguments = args;
  sigjmp_buf fault;
  if (sigsetjmp(fault, 1)) {
    onFault = nullptr;
    return violation(CUDA_ERROR_ILLEGAL_ADDRESS, function.name + " went out of bounds");
  }
  onFault = &fault;
  const bool converged = runGrid(grid, block);
  onFault = nullptr;
  return converged ? CUDA_SUCCESS : violation(CUDA_ERROR_LAUNCH_FAILED, function.name + " has a barrier that only some threads reach");
}
