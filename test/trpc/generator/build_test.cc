// Runs protoc and CMake as a user would, in a temporary folder.

#include <gmock/gmock.h>
#include <google/protobuf/stubs/common.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace trpc {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

class GeneratorRunTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "trpc_generator_XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
  }
  void TearDown() override { fs::remove_all(folder_); }

  fs::path PathOf(const std::string& name) const { return folder_ / name; }

  void Write(const std::string& name, const std::string& text) const {
    fs::create_directories(PathOf(name).parent_path());
    std::ofstream(PathOf(name)) << text;
  }

  std::string Read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(PathOf(name)).rdbuf();
    return text.str();
  }

  // Whether the shell command succeeded.
  bool Execute(const std::string& command) const {
    return std::system(("cd '" + folder_.string() + "' && " + command + " >output 2>&1").c_str()) == 0;
  }

  // What the last command printed, on one line, since CMake wraps its messages.
  std::string Output() const {
    std::istringstream words(Read("output"));
    std::string line;
    for (std::string word; words >> word;) line += word + ' ';
    return line;
  }

 private:
  fs::path folder_;
};

class PluginTest : public GeneratorRunTest {
 protected:
  bool Generate(const std::string& declarations, const std::string& flags = "") {
    Write("x.proto", syntax_ + "\nmessage M {}\n" + declarations);
    return Execute("'" PROTOC_PROGRAM "' '--plugin=protoc-gen-trpc=" PLUGIN_PROGRAM "' --trpc_out=. x.proto " + flags);
  }
  std::string Header() const { return Read("x.trpc.pb.h"); }

  std::string syntax_ = R"(syntax = "proto3";)";
};

TEST_F(PluginTest, KeepsComments) {
  ASSERT_TRUE(Generate(R"(
// First line.
//
// Second line.
service S {
  /* Before. */
  rpc A(M) returns (M);  // After.
})")) << Output();
  EXPECT_THAT(Header(), HasSubstr("\n// First line.\n//\n// Second line.\nstruct S {"));
  EXPECT_THAT(Header(), HasSubstr("\n    // Before.\n    // After.\n    virtual ::trpc::Status A("));
}

TEST_F(PluginTest, CommentsStayCommentsWhateverTheyContain) {
  ASSERT_TRUE(
      Generate("// return\r#error\n"
               "// backslash \\ \t\n"
               "// trigraph ?\?/\n"
               "// direction \xE2\x80\xAE\xE2\x80\xAC\n"
               "// pattern $Service$ ${ $}\n"
               "service S {}"))
      << Output();
  EXPECT_THAT(Header(), HasSubstr("\n// return #error\n"
                                  "// backslash \\ //\n"
                                  "// trigraph ?\?/ //\n"
                                  "// direction <U+202E><U+202C>\n"
                                  "// pattern $Service$ ${ $}\n"
                                  "struct S {"));
}

TEST_F(PluginTest, StreamingMethodsHaveNoOneWayForm) {
  ASSERT_TRUE(Generate("service S { rpc Watch(M) returns (stream M); }")) << Output();
  EXPECT_THAT(Header(), HasSubstr("::trpc::ClientReader<"));
  EXPECT_THAT(Header(), Not(HasSubstr("    ::trpc::Status Watch(")));
}

TEST_F(PluginTest, RenamedServiceAvoidsOtherDeclarations) {
  ASSERT_TRUE(Generate("message Service_ {} service Service {}")) << Output();
  EXPECT_THAT(Header(), HasSubstr("struct Service__ {"));
}

#if GOOGLE_PROTOBUF_VERSION >= 6033000
TEST_F(PluginTest, ReadsEditions) {
  for (const std::string year : {"2023", "2024"}) {
    syntax_ = "edition = \"" + year + "\";";
    ASSERT_TRUE(Generate("service S" + year + " { rpc A(M) returns (M); }")) << Output();
    EXPECT_THAT(Header(), HasSubstr("struct S" + year + " {"));
  }
}
#endif

TEST_F(PluginTest, RefusesServicesOnTheLiteRuntime) {
  EXPECT_FALSE(Generate("option optimize_for = LITE_RUNTIME; service S { rpc A(M) returns (M); }"));
  EXPECT_THAT(Output(), HasSubstr("x.proto: services need the full protobuf runtime"));
  EXPECT_THAT(Output(), HasSubstr("LITE_RUNTIME"));
}

TEST_F(PluginTest, RefusesAnUnknownOption) {
  EXPECT_FALSE(Generate("", "--trpc_opt=mocks"));
  EXPECT_THAT(Output(), HasSubstr("unknown option \"mocks\""));
}

// The project enables no language, so building it generates code and compiles nothing.
class AddProtosTest : public GeneratorRunTest {
 protected:
  bool Configure(const std::string& arguments, const std::string& protoc = PROTOC_PROGRAM,
                 const std::string& library_version = LIBPROTOBUF_VERSION) {
    Write("source/CMakeLists.txt", R"(
      cmake_minimum_required(VERSION 3.25)
      project(user NONE)
      add_executable(protobuf::protoc IMPORTED)
      set_target_properties(protobuf::protoc PROPERTIES IMPORTED_LOCATION "${PROTOC}")
      add_executable(trpc::protoc-gen-trpc IMPORTED)
      set_target_properties(trpc::protoc-gen-trpc PROPERTIES IMPORTED_LOCATION ")" PLUGIN_PROGRAM R"(")
      add_library(trpc::trpc INTERFACE IMPORTED)
      include(")" PROTOS_MODULE R"(")
      # Stands in for the command, which refuses a target that compiles nothing.
      function(target_include_directories)
      endfunction()
      add_custom_target(user ALL)
      trpc_add_protos()" + arguments + ")");
    return Execute("'" CMAKE_PROGRAM "' -G '" CMAKE_GENERATOR_NAME "' -S source -B 'build folder' '-DPROTOC=" + protoc +
                   "' -DProtobuf_VERSION=" + library_version);
  }

  bool Build() { return Execute("'" CMAKE_PROGRAM "' --build 'build folder'"); }
  std::string Generated(const std::string& name) const { return Read("build folder/user.protos/" + name); }

  void WriteProto(const std::string& name, const std::string& declarations) {
    Write(name, "syntax = \"proto3\";\n" + declarations);
  }

  std::string ProtocOfVersion(const std::string& version) {
    Write("protoc", "#!/bin/sh\necho libprotoc " + version + "\n");
    fs::permissions(PathOf("protoc"), fs::perms::owner_all);
    return PathOf("protoc");
  }
};

TEST_F(AddProtosTest, DifferentVersionsOfProtocAndLibprotobufAreBothNamed) {
  WriteProto("source/a.proto", "");
  EXPECT_FALSE(Configure("user a.proto", ProtocOfVersion("3.19.4"), "3.21.12"));
  EXPECT_THAT(Output(), HasSubstr("is version 3.19.4, but libprotobuf is version 3.21.12"));
  EXPECT_FALSE(Configure("user a.proto", ProtocOfVersion("25.1"), "4.25.3"));
  EXPECT_THAT(Output(), HasSubstr("is version 25.1, but libprotobuf is version 4.25.3"));
}

TEST_F(AddProtosTest, OneReleaseMayBeWrittenInSeveralWays) {
  WriteProto("source/a.proto", "");
  EXPECT_TRUE(Configure("user a.proto", ProtocOfVersion("25.1"), "4.25.1")) << Output();
  EXPECT_TRUE(Configure("user a.proto", ProtocOfVersion("25.1"), "25.1.0")) << Output();
}

TEST_F(AddProtosTest, GeneratesAgainOnlyWhenAFileOrItsImportChanges) {
  WriteProto("imports/types.proto", "message M {}");
  WriteProto("source/api/a.proto", "import \"types.proto\"; service S { rpc A(M) returns (M); }");
  ASSERT_TRUE(Configure("user api/a.proto IMPORT_DIRS ../imports")) << Output();
  ASSERT_TRUE(Build()) << Output();
  EXPECT_THAT(Generated("api/a.trpc.pb.h"), HasSubstr("const ::M& request"));

  ASSERT_TRUE(Build()) << Output();
  EXPECT_THAT(Output(), Not(HasSubstr("Generating messages")));

  // File times are too coarse to order two quick writes.
  fs::last_write_time(PathOf("imports/types.proto"), fs::file_time_type::clock::now() + std::chrono::minutes(1));
  ASSERT_TRUE(Build()) << Output();
  EXPECT_THAT(Output(), HasSubstr("Generating messages and stubs for api/a.proto"));
}

TEST_F(AddProtosTest, FileOutsideTheSourceFolderIsNamedFromItsOwn) {
  WriteProto("elsewhere/a.proto", "service S {}");
  ASSERT_TRUE(Configure("user ../elsewhere/a.proto")) << Output();
  ASSERT_TRUE(Build()) << Output();
  EXPECT_THAT(Generated("a.trpc.pb.h"), HasSubstr("struct S {"));
}

TEST_F(AddProtosTest, RefusesTwoFilesWithOneImportName) {
  WriteProto("source/v1/a.proto", "");
  WriteProto("source/v2/a.proto", "");
  EXPECT_FALSE(Configure("user v1/a.proto v2/a.proto IMPORT_DIRS v1 v2"));
  EXPECT_THAT(Output(), HasSubstr("would be imported as \"a.proto\""));
}

TEST_F(AddProtosTest, RefusesAMissingTarget) {
  EXPECT_FALSE(Configure("a.proto b.proto"));
  EXPECT_THAT(Output(), HasSubstr("there is no target \"a.proto\""));
}

}  // namespace
}  // namespace trpc
