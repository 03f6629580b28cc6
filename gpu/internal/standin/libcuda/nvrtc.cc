// Preloading puts these functions before NVRTC's own. The real compiler still
// judges every program; they cache its answers, and remember the source of each image.
#include <dlfcn.h>
#include <elf.h>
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
// bytesOf returns all of an image, whose length the driver is not told. A cubin is an ELF file that ends with one of its two tables.
std::string bytesOf(const char *image) {
  if (strncmp(image, ELFMAG, SELFMAG) != 0) return image;
  Elf64_Ehdr h;
  memcpy(&h, image, sizeof h);
  return std::string(image, std::max(h.e_phoff + h.e_phnum * h.e_phentsize, h.e_shoff + h.e_shnum * h.e_shentsize));
}

void remember(const _nvrtcProgram &p) {
  const std::string image = bytesOf(p.cubin.empty() ? p.ptx.c_str() : p.cubin.c_str());
  writeFile(cachePath(image, ".image.ptx"), p.ptx), writeFile(cachePath(image, ".image.cu"), p.source);
}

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

std::optional<Compiled> compiledOf(const char *image) {
  const std::string bytes = bytesOf(image);
  if (!exists(cachePath(bytes, ".image.cu"))) return {};
  return Compiled{readFile(cachePath(bytes, ".image.cu")), readFile(cachePath(bytes, ".image.ptx")), bytes.rfind(ELFMAG, 0) == 0};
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
  counters.compilations++;
  if (!result) remember(*p);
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
