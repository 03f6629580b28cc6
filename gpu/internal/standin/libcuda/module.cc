// Compiles a module's CUDA C for the host, and reads its kernels' limits from its PTX.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>

#include <sstream>

#include "standin.h"

namespace {
const std::filesystem::path headers = STANDIN_HEADERS;

// Nothing is fused but fmaf, as under NVRTC's --fmad=false. An index outside an array traps, and so does a misaligned access.
std::vector<std::string> compilerCommand() {
  std::vector<std::string> command = {
      "g++", "-std=c++17", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fno-exceptions",
      "-fsanitize=bounds,alignment", "-fsanitize-undefined-trap-on-error", "-fvisibility=hidden", "-fPIC", "-pipe",
      "-shared", "-nostdlib", "-include", headers / "prelude.h"};
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) command.push_back("-mfma");
#endif
  return command;
}

bool run(std::vector<std::string> command) {
  std::vector<char *> argv;
  for (std::string &word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  std::string path = std::string("PATH=") + getenv("PATH");
  char *environment[] = {path.data(), nullptr};  // without LD_PRELOAD
  pid_t child;
  int status = -1;
  if (posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environment)) return false;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

// compile returns a library that is never closed, so that loading it again costs nothing.
void *compile(const std::string &source) {
  std::vector<std::string> command = compilerCommand();
  std::string key = readFile(headers / "abi.h") + readFile(headers / "prelude.h") + source;
  for (const std::string &word : command) key += " " + word;
  const auto input = cachePath(key, ".cc"), library = cachePath(key, ".so");
  if (!exists(library)) {
    writeFile(input, source);
    command.insert(command.end(), {"-o", scratchPath(library), input, "-lm"});
    if (!run(command)) return nullptr;
    std::filesystem::rename(scratchPath(library), library);
  }
  return dlopen(library.c_str(), RTLD_NOW);
}

// parse finds the kernels. A shared variable is declared inside its kernel, unless several use it.
void parse(const std::string &ptx, Module &module) {
  std::map<std::string, size_t> common, unseen;
  Function *function = nullptr;
  std::istringstream lines(ptx);
  for (std::string line; getline(lines, line);) {
    char name[512];
    size_t x, y = 1, z = 1;
    if (sscanf(line.c_str(), ".visible .entry %511[^(]", name) == 1) {
      function = &(module[name] = {name, nullptr, 1024, 0}), unseen = common;
    } else if (sscanf(line.c_str(), " .shared .align %*d .b8 %511[^[][%zu]", name, &x) == 2) {
      (function ? function->sharedBytes : common[name]) += x;
    } else if (function && sscanf(line.c_str(), " .maxntid %zu, %zu, %zu", &x, &y, &z) > 0) {
      function->maxThreads = x * y * z;
    } else if (line == "}") {
      function = nullptr;
    } else if (function) {
      for (auto &[variable, bytes] : unseen) {
        if (line.find(variable) != line.npos) function->sharedBytes += bytes, bytes = 0;
      }
    }
  }
}
}  // namespace

CUresult load(const char *image, Module &module) {
  const std::optional<Compiled> compiled = compiledOf(image);
  if (!compiled) return violation(CUDA_ERROR_INVALID_IMAGE, "this image did not come from NVRTC");
  int target = 0;
  sscanf(compiled->ptx.c_str() + compiled->ptx.find(".target sm_"), ".target sm_%d", &target);
  if (target > machine.capability || (compiled->native && target / 10 != machine.capability / 10)) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (machine.oldDriver && !compiled->native) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  std::string source = compiled->source;
  parse(compiled->ptx, module);
  for (const auto &[name, function] : module) source += "\nSTANDIN_KERNEL(" + name + ")";
  void *library = compile(source);
  if (!library) return violation(CUDA_ERROR_INVALID_PTX, "the kernels do not compile and link for the host; see prelude.h");
  for (auto &[name, function] : module) function.kernel = (const Kernel *)dlsym(library, ("standin_kernel_" + name).c_str());
  return CUDA_SUCCESS;
}
