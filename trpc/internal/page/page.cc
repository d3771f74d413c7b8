#include "trpc/internal/page/page.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <openssl/sha.h>

#include "trpc/internal/page/kit.h"

namespace trpc::internal {
namespace {

std::string StyleOf(const Page& page) { return fmt::format("{}{}", kPageStyle, page.style); }

std::string ScriptOf(const Page& page) {
  return fmt::format("{}const DATA = JSON.parse(document.getElementById(\"data\").textContent);\n{}", kPageScript,
                     page.script);
}

std::string Hash(const std::string& text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return fmt::format("'sha256-{}'", absl::Base64Escape(digest));
}

}  // namespace

std::string PagePolicy(const Page& page) {
  return fmt::format(
      "default-src 'none'; style-src {}; script-src {}; connect-src 'self'; img-src data:; base-uri 'none'; "
      "form-action 'none'; require-trusted-types-for 'script'",
      Hash(StyleOf(page)), Hash(ScriptOf(page)));
}

std::string RenderPage(const Page& page) {
  // The empty icon keeps a browser from asking for one.
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{}</title>
<style>{}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">{}</script>
<script>{}</script>
)",
                     PagePolicy(page), absl::StrReplaceAll(std::string(page.title), {{"&", "&amp;"}, {"<", "&lt;"}}),
                     StyleOf(page), page.data.text(), ScriptOf(page));
}

}  // namespace trpc::internal
