#include <benchmark/benchmark.h>

#include <string>

#include "trpc/runtime/buffer.h"

namespace trpc {
namespace {

constexpr int kBatch = 64;

void BufferFillAndRelease(benchmark::State& state) {
  const std::string bytes(state.range(0), 'x');
  while (state.KeepRunning()) {
    Buffer buffer(bytes);
    benchmark::DoNotOptimize(buffer);
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(BufferFillAndRelease)->Arg(16)->Arg(1 << 10)->Arg(1 << 20);

void BufferAppend(benchmark::State& state) {
  const std::string bytes(state.range(0), 'x');
  while (state.KeepRunningBatch(kBatch)) {
    Buffer buffer;
    for (int i = 0; i < kBatch; ++i) buffer.Append(bytes);
    benchmark::DoNotOptimize(buffer);
  }
}
BENCHMARK(BufferAppend)->Arg(32)->Arg(Buffer::kMaxCopiedSize);

void BufferLink(benchmark::State& state) {
  const Buffer piece(std::string(Buffer::kMaxCopiedSize, 'x'));
  while (state.KeepRunningBatch(kBatch)) {
    Buffer buffer;
    for (int i = 0; i < kBatch; ++i) buffer.Link(piece);
    benchmark::DoNotOptimize(buffer);
  }
}
BENCHMARK(BufferLink);

void BufferTake(benchmark::State& state) {
  constexpr size_t kSize = 100;
  const Buffer received(std::string(kBatch * kSize, 'x'));
  while (state.KeepRunningBatch(kBatch)) {
    Buffer input = received;
    for (int i = 0; i < kBatch; ++i) {
      Buffer taken = input.Take(kSize);
      benchmark::DoNotOptimize(taken);
    }
  }
}
BENCHMARK(BufferTake);

}  // namespace
}  // namespace trpc
