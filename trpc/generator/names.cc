#include "trpc/generator/names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <google/protobuf/descriptor.pb.h>

#include <string_view>
#include <vector>

namespace trpc::generator {
namespace {

// Each list has a space on both sides of every word.
constexpr std::string_view kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class"
    " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype"
    " default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int"
    " long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t while xor"
    " xor_eq ";
// Those of the compiler's and the C library's that read like names.
constexpr std::string_view kMacros = " EOF NULL alloca assert errno linux offsetof stderr stdin stdout typeof unix ";
constexpr std::string_view kGeneratedClasses = " Service AsyncService Client AsyncClient OneWayClient ";
constexpr std::string_view kNotForServices = " kName google std trpc ";
constexpr std::string_view kNotForMethods =
    " async one_way service_name service_methods service_kind stub_ async_client_ one_way_client_ ";

bool IsIn(std::string_view list, const std::string& word) {
  return list.find(' ' + word + ' ') != std::string_view::npos;
}

bool IsReserved(const std::string& name) {
  return IsIn(kKeywords, name) || IsIn(kMacros, name) || IsIn(kGeneratedClasses, name);
}

}  // namespace

std::string NamespaceName(const google::protobuf::FileDescriptor& file) {
  std::vector<std::string> parts = absl::StrSplit(file.package(), '.', absl::SkipEmpty());
  for (std::string& part : parts) {
    if (IsIn(kKeywords, part)) part += '_';
  }
  return absl::StrJoin(parts, "::");
}

std::string ServiceName(const google::protobuf::ServiceDescriptor& service) {
  const google::protobuf::FileDescriptor& file = *service.file();
  std::string name(service.name());
  // With cc_generic_services, protoc itself declares a class of this name.
  if (!IsReserved(name) && !IsIn(kNotForServices, name) && !file.options().cc_generic_services()) return name;
  std::string suffix = "_";
  while (file.pool()->FindFileContainingSymbol(std::string(service.full_name()) + suffix) != nullptr) suffix += '_';
  return name + suffix;
}

std::string MethodName(const google::protobuf::MethodDescriptor& method) {
  const google::protobuf::ServiceDescriptor& service = *method.service();
  const auto usable = [](const std::string& name) { return !IsReserved(name) && !IsIn(kNotForMethods, name); };
  std::string name(method.name());
  if (usable(name)) return name;
  do {
    name += '_';
  } while (!usable(name) || service.FindMethodByName(name) != nullptr);
  return name;
}

std::string DescriptorTableName(const google::protobuf::FileDescriptor& file) {
  std::string name = "descriptor_table_";
  for (const char c : file.name()) {
    name += absl::ascii_isalnum(c) ? std::string(1, c) : absl::StrCat("_", absl::Hex(static_cast<unsigned char>(c)));
  }
  return name;
}

}  // namespace trpc::generator
