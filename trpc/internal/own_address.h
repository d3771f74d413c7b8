#pragma once

namespace trpc::internal {

// Tells whether it is where a constructor made it, rather than a bitwise copy.
class OwnAddress {
 public:
  OwnAddress() = default;
  OwnAddress(const OwnAddress& /*other*/) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it copies nothing.
  OwnAddress& operator=(const OwnAddress& /*other*/) { return *this; }
  ~OwnAddress() {}  // NOLINT(modernize-use-equals-default): not trivial, so it is treated like its neighbours.

  bool intact() const { return self_ == this; }

 private:
  const OwnAddress* self_ = this;
};

}  // namespace trpc::internal
