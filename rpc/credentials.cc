#include "rpc/credentials.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "rpc/protocol.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text_lines.h"

namespace hone::rpc {
namespace {

using Key = std::shared_ptr<EVP_PKEY>;
using Certificate = std::shared_ptr<X509>;

constexpr size_t kShortestToken = 16;
constexpr int kValidDays = 3650;

constexpr std::array<std::pair<const char*, std::string Credentials::*>, 4> kFiles = {{
    {"ca.pem", &Credentials::authority},
    {"cert.pem", &Credentials::certificate},
    {"key.pem", &Credentials::key},
    {"token", &Credentials::token},
}};

struct Identity {
  Key key;
  Certificate certificate;
};

// With no `issuer` it is an authority, which signs itself.
absl::StatusOr<Identity> MakeIdentity(const char* name, const Identity* issuer, const char* use) {
  Identity made{Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free),
                Certificate(X509_new(), X509_free)};
  X509* certificate = made.certificate.get();
  const Identity& signer = issuer != nullptr ? *issuer : made;
  if (made.key == nullptr || certificate == nullptr) return BugError("OpenSSL made no key");
  const auto extend = [&](int kind, const std::string& value) {
    const std::shared_ptr<X509_EXTENSION> extension(
        X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()), X509_EXTENSION_free);
    return extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1;
  };
  const auto* common_name = reinterpret_cast<const unsigned char*>(name);
  const bool signed_it =
      X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), NewInstanceNumber() >> 1U) == 1 &&
      // A board without a clock may think that it is 1970.
      ASN1_TIME_set(X509_getm_notBefore(certificate), 0) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(certificate), kValidDays, 0, nullptr) != nullptr &&
      X509_set_pubkey(certificate, made.key.get()) == 1 &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                 common_name, -1, -1, 0) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) == 1 &&
      (issuer == nullptr ? extend(NID_basic_constraints, "critical,CA:TRUE") &&
                               extend(NID_key_usage, "critical,keyCertSign")
                         : extend(NID_subject_alt_name, absl::StrCat("DNS:", name)) &&
                               extend(NID_ext_key_usage, use)) &&
      X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0;
  if (!signed_it) return BugError("OpenSSL made no certificate");
  return made;
}

std::string ToPem(absl::FunctionRef<int(BIO*)> write) {
  const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
  write(memory.get());
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(memory.get(), &text);
  return {text, size};
}

std::string ToPem(const Certificate& certificate) {
  return ToPem([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
}

std::string ToPem(const Key& key) {
  return ToPem([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

absl::Status CreatePrivateFolder(const std::string& folder) {
  if (mkdir(folder.c_str(), S_IRWXU) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot create " + folder);
}

absl::Status WriteCredentials(const std::string& folder, const Credentials& credentials) {
  HONE_RETURN_IF_ERROR(CreatePrivateFolder(folder));
  for (const auto& [name, member] : kFiles) {
    const std::string path = absl::StrCat(folder, "/", name);
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file.is_open() || !file.Write(credentials.*member)) {
      return absl::ErrnoToStatus(errno, "cannot write " + path);
    }
  }
  return absl::OkStatus();
}

// Whoever else could read them, or have put them there, could run code as this user.
absl::StatusOr<Credentials> ReadOwn(const std::string& role) {
  const std::string folder = OwnCredentialsFolder();
  struct stat status = {};
  if (stat(folder.c_str(), &status) != 0)
    return absl::ErrnoToStatus(errno, "cannot read " + folder);
  if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return absl::PermissionDeniedError(absl::StrCat(
        folder,
        ": others have access to it; delete it, and 'hone serve' will make new credentials"));
  }
  return ReadCredentials(folder + role);
}

}  // namespace

std::string OwnCredentialsFolder() {
  if (const char* config = std::getenv("XDG_CONFIG_HOME"); config != nullptr && config[0] == '/')
    return absl::StrCat(config, "/hone/credentials");
  const char* home = std::getenv("HOME");
  return home == nullptr || home[0] == '\0' ? "" : absl::StrCat(home, "/.config/hone/credentials");
}

absl::StatusOr<Credentials> OwnAgentCredentials() {
  namespace fs = std::filesystem;
  const fs::path folder = OwnCredentialsFolder();
  if (folder.empty())
    return InvalidError("HOME is not set, so there is no place for credentials; make some with ",
                        "--new-credentials FOLDER, and give --credentials FOLDER/agent");
  if (std::error_code ignored; !fs::exists(folder, ignored)) {
    // They appear whole. Of agents that start together, the first to rename its draft wins.
    const std::string draft = absl::StrCat(folder.string(), ".", NewInstanceNumber());
    fs::create_directories(folder.parent_path(), ignored);
    const absl::Status created = CreateCredentials(draft);
    if (created.ok()) fs::rename(draft, folder, ignored);
    fs::remove_all(draft, ignored);
    HONE_RETURN_IF_ERROR(created);
  }
  return ReadOwn("/agent");
}

absl::StatusOr<Credentials> OwnClientCredentials() {
  if (std::error_code ignored; !std::filesystem::exists(OwnCredentialsFolder(), ignored))
    return Credentials();
  return ReadOwn("/client");
}

void SkipOpenSslCleanup() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

absl::StatusOr<Credentials> ReadCredentials(const std::string& folder) {
  Credentials credentials;
  for (const auto& [name, member] : kFiles) {
    const std::string path = absl::StrCat(folder, "/", name);
    const absl::StatusOr<FileContents> file = ReadFile(path);
    if (absl::IsNotFound(file.status())) continue;
    HONE_RETURN_IF_ERROR(file.status());
    // As an editor may have saved it.
    std::string& text = credentials.*member;
    text = absl::StripAsciiWhitespace(absl::StripPrefix(file->bytes, kByteOrderMark));
    if (member != &Credentials::token) {
      if (!absl::StrContains(text, "-----BEGIN ")) return InvalidError(path, ": not a PEM file");
    } else if (text.size() < kShortestToken || !std::ranges::all_of(text, absl::ascii_isgraph)) {
      return InvalidError(path, ": a token is one word of at least ", kShortestToken,
                          " ASCII characters");
    }
  }
  if (credentials.certificate.empty() != credentials.key.empty()) {
    return InvalidError(folder, ": cert.pem and key.pem go together");
  }
  if (credentials.authority.empty() && credentials.key.empty() && credentials.token.empty()) {
    return InvalidError(folder,
                        ": holds no ca.pem, cert.pem or token; name the 'agent' or 'client' ",
                        "folder that 'hone serve --new-credentials' made");
  }
  return credentials;
}

absl::Status CreateCredentials(const std::string& folder) {
  std::array<unsigned char, 32> secret = {};
  if (RAND_bytes(secret.data(), secret.size()) != 1) return BugError("OpenSSL has no entropy");
  const std::string token =
      absl::BytesToHexString({reinterpret_cast<const char*>(secret.data()), secret.size()}) + "\n";
  HONE_ASSIGN_OR_RETURN(const Identity authority, MakeIdentity("hone-authority", nullptr, ""));
  // Each may act only in its own role, so a client cannot pass for an agent.
  HONE_ASSIGN_OR_RETURN(const Identity agent,
                        MakeIdentity(kAgentCertificateName, &authority, "serverAuth"));
  HONE_ASSIGN_OR_RETURN(const Identity client,
                        MakeIdentity("hone-client", &authority, "clientAuth"));
  HONE_RETURN_IF_ERROR(CreatePrivateFolder(folder));
  for (const auto& [name, identity] : {std::pair("/agent", agent), {"/client", client}}) {
    HONE_RETURN_IF_ERROR(WriteCredentials(
        folder + name,
        {ToPem(authority.certificate), ToPem(identity.certificate), ToPem(identity.key), token}));
  }
  return absl::OkStatus();
}

}  // namespace hone::rpc
