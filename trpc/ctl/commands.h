#pragma once

#include <span>

// Each takes the arguments after its command's name, and returns the exit code.
namespace trpc::ctl {

int RunBench(std::span<char*> args);
int RunCall(std::span<char*> args);
int RunCheck(std::span<char*> args);
int RunDescribe(std::span<char*> args);
int RunList(std::span<char*> args);
int RunNew(std::span<char*> args);
int RunTune(std::span<char*> args);

}  // namespace trpc::ctl
