// What tests can read and set.
#include <cstdio>

#include "standin.h"

std::mutex lock;
Counters counters;
Machine machine = {90, false, false};

namespace {
long long firstFailure, endFailure;
CUresult failure;
}  // namespace

CUresult injected() {
  const long long call = counters.calls++;
  return call >= firstFailure && call < endFailure ? failure : CUDA_SUCCESS;
}

CUresult violation(CUresult code, const std::string &what) {
  counters.violations++;
  fprintf(stderr, "stand-in driver: %s\n", what.c_str());
  return code;
}

extern "C" void standin_counters(Counters *out) {
  std::lock_guard guard(lock);
  *out = counters;
}

extern "C" void standin_fail(long long skip, long long count, int code) {
  std::lock_guard guard(lock);
  firstFailure = counters.calls + skip, endFailure = firstFailure + count, failure = CUresult(code);
}

extern "C" void standin_become(const Machine *other) {
  std::lock_guard guard(lock);
  machine = *other;
}
