#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "trpc/runtime/check.h"

namespace trpc {

inline std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// A temporary folder, removed with this object.
class Folder {
 public:
  Folder() { TRPC_CHECK(mkdtemp(path_.data()) != nullptr, "mkdtemp failed"); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  // Returns the file's path.
  std::string Write(const std::string& name, std::string_view text) const {
    std::ofstream(path_ + "/" + name) << text;
    return path_ + "/" + name;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "trpc-XXXXXX";
};

}  // namespace trpc
