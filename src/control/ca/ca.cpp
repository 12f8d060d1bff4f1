#include "control/ca/ca.hpp"

#include <cerrno>
#include <set>

#include <unistd.h>

#include "control/ca/ca_files.hpp"
#include "control/ca/leaf_cache.hpp"
#include "control/log.hpp"

namespace outcall::control {
namespace {

// Parsing them holds up control's one thread.
constexpr std::size_t kMaxImageRoots = 1000;

bool is_surely_absent(const std::filesystem::path& path) {
  return ::access(path.c_str(), F_OK) != 0 && errno == ENOENT;
}

}  // namespace

struct Ca::State {
  Authority authority;
  CaPaths paths;
  bool on_disk = false;
  LeafCache leaves;
  wire::SetTrust trust;
  std::filesystem::path bundle_directory;
  std::filesystem::path image_roots_directory;
  std::string bundle;
  bool has_system_roots = false;
  // Of the latest attempts.
  Result<> saved;
  Result<> published;
};

Ca::Ca(std::unique_ptr<State> state) : state_(std::move(state)) {}
Ca::~Ca() = default;

Result<std::unique_ptr<Ca>> Ca::open(const Settings& settings) {
  if (settings.ca_cert.has_value() != settings.ca_key.has_value()) {
    return fail(Fault::Invalid, "--ca-cert and --ca-key go together: give both or neither");
  }
  const CaPaths paths{settings.ca_cert.value_or(settings.state_dir / "ca.crt"),
                      settings.ca_key.value_or(settings.state_dir / "ca.key")};
  const bool on_disk = settings.ca_cert || !is_surely_absent(paths.certificate);
  auto authority = on_disk ? load_authority(paths, x509::now()) : Authority::generate(x509::now());
  if (!authority) return fail(authority);

  const auto extra_roots = settings.upstream_ca ? load_roots(*settings.upstream_ca) : "";
  if (!extra_roots) return fail(Fault::Invalid, "--upstream-ca: {}", extra_roots.error().message);
  const auto found = load_system_roots();
  if (!found && found.error().fault != Fault::NotFound) return fail(found);
  const std::string system_roots = found.value_or("");
  auto leaf_key = x509::new_key();
  if (!leaf_key) return fail(leaf_key);

  wire::SetTrust trust{x509::pem_of(**leaf_key), system_roots + *extra_roots};
  std::string bundle = system_roots + authority->chain_pem();
  return std::unique_ptr<Ca>(new Ca(std::make_unique<State>(State{
      .authority = std::move(*authority),
      .paths = paths,
      .on_disk = on_disk,
      .leaves = {std::move(*leaf_key), std::chrono::seconds(settings.leaf_ttl_secs), kMaxLeaves},
      .trust = std::move(trust),
      .bundle_directory = settings.ca_bundles(),
      .image_roots_directory = settings.state_dir / "image-roots",
      .bundle = std::move(bundle),
      .has_system_roots = !system_roots.empty()})));
}

void Ca::save() {
  if (state_->on_disk) return;
  state_->saved = save_authority(state_->authority, state_->paths);
  state_->on_disk = state_->saved.has_value();
}

Result<std::string> Ca::roots_beyond_bundle(std::string_view bytes) const {
  std::set<std::string_view> blocks = x509::find_certificates(bytes);
  for (const std::string_view known : x509::find_certificates(state_->bundle)) blocks.erase(known);
  if (blocks.size() > kMaxImageRoots) {
    return fail(Fault::Invalid, "the image trusts over {} roots of its own", kMaxImageRoots);
  }
  std::string roots;
  for (const std::string_view block : blocks) {
    // A damaged one would make clients reject the whole bundle.
    if (const auto root = x509::read_certificates(block)) roots += x509::pem_of(*root);
  }
  return roots;
}

Result<std::filesystem::path> Ca::publish_bundle(const std::string& image_roots) {
  const std::string name = (image_roots.empty() ? "host" : x509::digest_of(image_roots)) + ".pem";
  if (!image_roots.empty()) {
    log_failure("keeping an image's roots",
                write_bundle(state_->image_roots_directory / name, image_roots));
  }
  std::filesystem::path path = state_->bundle_directory / name;
  state_->published = write_bundle(path, state_->bundle + image_roots);
  if (!state_->published) return fail(state_->published);
  return path;
}

Result<> Ca::publish_known_bundles() {
  std::error_code none_yet;
  for (const auto& file :
       std::filesystem::directory_iterator(state_->image_roots_directory, none_yet)) {
    const auto publish = [&](const std::string& roots) { return publish_bundle(roots); };
    log_failure("writing an image's CA bundle", load_roots(file.path()).and_then(publish));
  }
  return publish_bundle("").transform([](const auto&) {});
}

const wire::SetTrust& Ca::trust() const {
  return state_->trust;
}

Result<wire::Leaf> Ca::leaf_for(const Host& host) {
  return state_->leaves.get(state_->authority, host, x509::now());
}

std::size_t Ca::cached_leaves() const {
  return state_->leaves.size();
}

std::size_t Ca::forget_leaves() {
  const std::size_t count = cached_leaves();
  state_->leaves.clear();
  return count;
}

CaDescription Ca::describe() const {
  const X509& certificate = state_->authority.certificate();
  CaDescription description{
      .subject = x509::subject_of(certificate),
      .subject_serial = x509::serial_of(certificate),
      .fingerprint_sha256 = x509::fingerprint_of(certificate),
      .not_before = x509::text_of(x509::time_of(*X509_get0_notBefore(&certificate))),
      .not_after = x509::text_of(x509::time_of(*X509_get0_notAfter(&certificate)))};
  if (state_->on_disk) {
    description.cert_path = state_->paths.certificate;
    description.key_path = state_->paths.key;
  }
  return description;
}

std::string Ca::pem() const {
  return state_->authority.chain_pem();
}

std::vector<std::string> Ca::warnings() const {
  std::vector<std::string> all;
  if (!state_->saved) {
    all.push_back("the CA is held in memory, and a restart would replace it: " +
                  state_->saved.error().message);
  }
  if (!state_->published) {
    all.push_back("containers cannot be given the CA: " + state_->published.error().message);
  }
  if (!state_->has_system_roots) {
    all.push_back(fmt::format("there are no system roots in {}", kSystemRootsFile));
  }
  if (!state_->authority.reaches_root()) {
    all.push_back(fmt::format("{} lacks the CA's issuers, without which some clients distrust it",
                              state_->paths.certificate.string()));
  }
  if (const x509::Time expiry = state_->authority.expiry(); expiry <= x509::now()) {
    all.push_back("the CA expired at " + x509::text_of(expiry));
  }
  return all;
}

}  // namespace outcall::control
