// Preloading puts these functions before NVRTC's own. The real compiler still
// judges every program; they cache its answers, and remember the source of each image.
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstring>

#include "standin.h"

#define REAL(name) ((decltype(&name))dlsym(RTLD_NEXT, #name))
#define ENTER_NVRTC             \
  std::unique_lock guard(lock); \
  if (injected()) return NVRTC_ERROR_INTERNAL_ERROR

struct _nvrtcProgram {
  std::string source, name, ptx, cubin, log;
};

namespace {
std::map<std::string, Compiled> images;

// compilerName tells apart all releases of NVRTC; nvrtcVersion leaves out the patch level.
std::string compilerName() {
  Dl_info library;
  dladdr((void *)REAL(nvrtcCompileProgram), &library);
  return std::filesystem::canonical(library.dli_fname);
}

std::string fetch(nvrtcProgram real, decltype(&nvrtcGetPTXSize) measure, decltype(&nvrtcGetPTX) get) {
  size_t size = 0;
  measure(real, &size);
  std::string text(size, 0);
  get(real, text.data());
  return text;
}

nvrtcResult compile(_nvrtcProgram &p, int count, const char *const *options) {
  std::string key = compilerName() + "\n" + p.name;
  for (int i = 0; i < count; i++) key += std::string("\n") + options[i];
  key += "\n" + p.source;
  const auto ptx = cachePath(key, ".ptx"), log = cachePath(key, ".log"), cubin = cachePath(key, ".cubin");
  if (exists(cubin) && !machine.cold) {
    p.ptx = readFile(ptx), p.cubin = readFile(cubin), p.log = readFile(log);
    return NVRTC_SUCCESS;
  }
  nvrtcProgram real;
  nvrtcResult result = REAL(nvrtcCreateProgram)(&real, p.source.c_str(), p.name.c_str(), 0, nullptr, nullptr);
  if (result) return result;
  result = REAL(nvrtcCompileProgram)(real, count, options);
  p.log = fetch(real, REAL(nvrtcGetProgramLogSize), REAL(nvrtcGetProgramLog)).c_str();
  if (!result) {
    p.ptx = fetch(real, REAL(nvrtcGetPTXSize), REAL(nvrtcGetPTX)).c_str(), p.cubin = fetch(real, REAL(nvrtcGetCUBINSize), REAL(nvrtcGetCUBIN));
    writeFile(log, p.log), writeFile(ptx, p.ptx), writeFile(cubin, p.cubin);
  }
  REAL(nvrtcDestroyProgram)(&real);
  return result;
}

nvrtcResult measure(const std::string &text, size_t *size) {
  ENTER_NVRTC;
  *size = text.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult copy(const std::string &text, char *out) {
  ENTER_NVRTC;
  memcpy(out, text.c_str(), text.size() + 1);
  return NVRTC_SUCCESS;
}
}  // namespace

const Compiled *compiledOf(const char *image) {
  // Comparing stops at the first difference, so it reads no more of the image than there is.
  for (const auto &[bytes, compiled] : images) {
    if (std::equal(bytes.begin(), bytes.end(), image, [](char a, char b) { return a == b; })) return &compiled;
  }
  return nullptr;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *p, const char *source, const char *name, int headers, const char *const *, const char *const *) {
  ENTER_NVRTC;
  if (headers) return violation(CUDA_SUCCESS, "headers are not supported"), NVRTC_ERROR_INVALID_INPUT;
  *p = new _nvrtcProgram{source, name, "", "", ""};
  counters.live++;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram p, int count, const char *const *options) {
  ENTER_NVRTC;
  guard.unlock();
  const nvrtcResult result = compile(*p, count, options);
  guard.lock();
  if (!result) images[p->cubin.empty() ? p->ptx : p->cubin] = {p->source, p->ptx, !p->cubin.empty()};
  return result;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram p, size_t *size) { return measure(p->ptx, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram p, char *out) { return copy(p->ptx, out); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram p, size_t *size) { return measure(p->cubin, size); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram p, char *out) { return copy(p->cubin, out); }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram p, size_t *size) { return measure(p->log, size); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram p, char *out) { return copy(p->log, out); }

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *p) {
  std::lock_guard guard(lock);
  delete *p;
  *p = nullptr, counters.live--;
  return injected() ? NVRTC_ERROR_INTERNAL_ERROR : NVRTC_SUCCESS;
}

// NVRTC asks any libcuda that it finds for this, and crashes if the symbol is missing.
CUresult cuGetExportTable(const void **table, const CUuuid *) {
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}
