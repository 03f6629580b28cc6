// Compiled kernels are kept in the folder that the build names as STANDIN_CACHE.
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "standin.h"

std::filesystem::path cachePath(const std::string &key, const char *extension) {
  return std::filesystem::path(STANDIN_CACHE) / (std::to_string(std::hash<std::string>()(key)) + extension);
}

std::filesystem::path scratchPath(const std::filesystem::path &path) { return path.string() + "." + std::to_string(gettid()); }

std::string readFile(const std::filesystem::path &path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void writeFile(const std::filesystem::path &path, const std::string &text) {
  std::ofstream file(scratchPath(path));
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << text;
  file.close();
  std::filesystem::rename(scratchPath(path), path);
}
