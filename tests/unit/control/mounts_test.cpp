#include "control/containers/mounts.hpp"

#include <gmock/gmock.h>

#include "core/path.hpp"
#include "property.hpp"
#include "scratch_directory.hpp"

namespace outcall::control {
namespace {

class Mounts : public ::testing::Test {
 protected:
  // The volume as Docker would get it, or the error.
  std::string mount(const std::string& text) const {
    const auto volume = Volume::parse(text, settings_);
    return volume ? volume->text() : volume.error().message;
  }

  testing::ScratchDirectory scratch_;
  std::string work_ = scratch_.make_directory("work");
  Settings settings_{.socket = scratch_.at("host/host.sock"),
                     .agent_socket = scratch_.at("agent/agent.sock"),
                     .state_dir = scratch_.make_directory("var/state"),
                     .rules_dir = scratch_.at("rules.d"),
                     .docker_socket = scratch_.at("engine/docker.sock")};
};

TEST_F(Mounts, GivesDockerTheResolvedPath) {
  std::filesystem::create_symlink(work_, scratch_.at("link"));
  EXPECT_EQ(mount(scratch_.at("link") + "/:/a//b/../c/:ro,z"), work_ + ":/a/c:ro,z");
  EXPECT_EQ(mount("cache.1:/cache"), "cache.1:/cache");
  const std::string sibling = scratch_.make_directory("var/state-2");
  EXPECT_EQ(mount(sibling + ":/run/outcall-2"), sibling + ":/run/outcall-2");
}

TEST_F(Mounts, DeniesProtectedSourcesInEverySpelling) {
  std::filesystem::create_symlink(settings_.state_dir, scratch_.at("work/link"));
  for (const char* source : {"var/state", "var/state/", "var/state/inner", "var", "work/../var",
                             "work/link", "work/link/.."}) {
    EXPECT_THAT(mount(scratch_.at(source) + ":/x:ro"),
                ::testing::AllOf(::testing::StartsWith("bind mount denied: " + scratch_.at(source)),
                                 ::testing::EndsWith(settings_.state_dir.string())));
  }
  for (const char* source : {"host", "agent/x", "rules.d", "engine/docker.sock"}) {
    EXPECT_THAT(mount(scratch_.at(source) + ":/x"), ::testing::StartsWith("bind mount denied"));
  }
  for (const std::string source : {"/", "/proc/self/root", "/sys/fs", "/dev", "/run"}) {
    EXPECT_THAT(mount(source + ":/x"), ::testing::StartsWith("bind mount denied"));
  }
}

TEST_F(Mounts, ProtectsWhereAProtectedSymlinkLeads) {
  std::filesystem::create_symlink(work_, settings_.rules_dir);
  EXPECT_THAT(mount(work_ + ":/x"), ::testing::StartsWith("bind mount denied"));
}

TEST_F(Mounts, DeniesProtectedDestinations) {
  for (const char* destination :
       {"/", "/etc", "/etc/resolv.conf", "/usr/local", "/usr/local/bin/outcall", "/run",
        "/run/outcall/agent.sock", "/x/../run//outcall/", "/var/run", "/var/run/outcall", "//etc",
        "//"}) {
    EXPECT_THAT(mount(work_ + ":" + destination), ::testing::HasSubstr("protected path"));
  }
}

TEST_F(Mounts, NamesWhatIsMalformed) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {work_, "source:destination"},
      {work_ + ":/x:ro:z", "source:destination"},
      {work_ + std::string("\0:/x", 4), "source:destination"},
      {work_ + ":x", "not an absolute path"},
      {"./work:/x", "not an absolute path"},
      {":/x", "not an absolute path"},
      {work_ + "/missing:/x", "No such file"},
      {work_ + ":/x:rshared", "options"},
      {work_ + ":/x:ro,rw", "options"},
      {work_ + ":/x:", "options"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(mount(text), ::testing::HasSubstr(cause));
}

TEST_F(Mounts, NoAcceptedDestinationHidesTheAgentSocket) {
  testing::check_property([] {
    std::string path = "/";
    for (const auto& piece : *rc::gen::resize(
             8, rc::gen::container<std::vector<std::string>>(
                    rc::gen::element<std::string>("run/", "outcall/", "../", "./", "/", "x/")))) {
      path += piece;
    }
    const auto plain = check_mount_destination(path);
    if (!plain) return;
    RC_ASSERT(!plain->contains("//"));
    RC_ASSERT(!plain->contains('.'));
    RC_ASSERT(!is_within(*plain, "/run/outcall"));
    RC_ASSERT(!is_within("/run/outcall", *plain));
  });
}

}  // namespace
}  // namespace outcall::control
