// A libcuda.so.1 for tests on machines with no card; see the Go package standin.
#pragma once

#include <cuda.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "abi.h"

// Counters matches the Go type of that name.
struct Counters {
  long long calls, allocations, deviceBytes, launches, replays, compilations, live, violations;
};

// lock guards all of the stand-in's state, and so lets one kernel run at a time.
extern std::mutex lock;
extern Counters counters;

// injected counts a call, and returns the failure that a test has chosen for it, if any.
CUresult injected();

// violation records a misuse of the driver, and returns code.
CUresult violation(CUresult code, const std::string &what);

// A Function is one kernel, with the limits that its PTX declares.
struct Function {
  std::string name;
  const Kernel *kernel;
  size_t maxThreads, sharedBytes;
};

using Module = std::map<std::string, Function>;

// Machine matches the Go type of that name.
struct Machine {
  int capability;
  bool oldDriver, cold;
};

extern Machine machine;

// Compiled is what NVRTC has made an image from. A native one is a cubin.
struct Compiled {
  std::string source, ptx;
  bool native;
};

// compiledOf returns nothing for an image that NVRTC did not make, in this process or an earlier one.
std::optional<Compiled> compiledOf(const char *image);

// load compiles for the host the CUDA C from which NVRTC made that image.
CUresult load(const char *image, Module &module);

// execute runs every thread of a launch.
CUresult execute(const Function &function, Dim3 grid, Dim3 block, const unsigned long long *args);

// cachePath names a file in the cache by the hash of all that it depends on.
std::filesystem::path cachePath(const std::string &key, const char *extension);

// scratchPath is where to write a file that is then renamed to path, as processes share the cache.
std::filesystem::path scratchPath(const std::filesystem::path &path);

std::string readFile(const std::filesystem::path &path);
void writeFile(const std::filesystem::path &path, const std::string &text);
