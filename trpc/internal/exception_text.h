#pragma once

#include <exception>
#include <string>

namespace trpc::internal {

// From a catch block: what was thrown, for the log.
inline std::string CaughtExceptionText() {
  try {
    throw;
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "something that is not a std::exception";
  }
}

}  // namespace trpc::internal
