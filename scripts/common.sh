# shellcheck shell=bash
# What the scripts share: the package lists, installing, building and fuzzing.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH=$PATH:/usr/sbin:/sbin

# PACKAGE=PROGRAM is wanted only if nothing else has installed that program. This is what keeps
# docker-ce or the initramfs's busybox from being replaced.
build_packages=(
  ccache dpkg-dev file libc6-dev mold ninja-build pkgconf
  libcap-dev libcli11-dev libfmt-dev libicu-dev libidn2-dev libldns-dev
  libmimalloc-dev libmnl-dev libnetfilter-conntrack-dev libnftnl-dev libnghttp2-dev libre2-dev
  libseccomp-dev libspdlog-dev libsqlite3-dev libssl-dev libsystemd-dev libyaml-dev
)
# shellcheck disable=SC2034 # This list and the next two are read by the scripts.
engine_packages=(ca-certificates docker.io=dockerd)
# shellcheck disable=SC2034
lab_packages=(
  busybox-static=busybox curl iproute2 iptables nftables openssl procps python3 python3-dnspython
  tini
)
# shellcheck disable=SC2034
test_packages=(
  clang-22 clang-format-22 clang-tidy-22 libclang-rt-22-dev flake8 shellcheck
  libbenchmark-dev libgmock-dev libgtest-dev librapidcheck-dev
  conntrack python3-grpcio python3-h2 python3-jsonschema python3-pytest python3-yaml
  gh git libatomic1 musl-tools openssh-client openssh-server postgresql python3-pip
  docker-compose=docker-compose prometheus=promtool
  bash-completion fish lintian man-db systemd zsh
  # For firewalld, which is itself only unpacked in the lab.
  dbus gir1.2-glib-2.0 gir1.2-nm-1.0 python3-dbus python3-gi python3-nftables
)

# Debian 12's default Boost is 1.74, which is too old.
if grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release; then
  build_packages+=(libboost1.81-dev libboost-json1.81-dev libboost-url1.81-dev)
else
  build_packages+=(libboost-dev libboost-json-dev libboost-url-dev)
fi
if grep -qx 'ID=debian' /etc/os-release; then test_packages+=(chromium fonts-dejavu-core); fi

# The lab runs its own copies of these, so installing them must not leave them running.
services=(containerd.service docker.service docker.socket postgresql.service ssh.service ssh.socket
  prometheus.service)

say() { printf '\n== %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

require_root() {
  ((EUID == 0)) || die "run this as root: sudo $0"
}

# require_version PROGRAM VERSION: for the tools that are newer than the distribution's.
require_version() {
  local found
  found=$("$1" --version 2>/dev/null | grep -Eom1 '[0-9]+(\.[0-9]+)+$') || found=none
  if [[ $found == none ]] || dpkg --compare-versions "$found" lt "$2"; then
    die "this needs $1 $2 or later on root's PATH, and found $found"
  fi
}

is_installed() {
  if [[ $1 == *=* && (-x /usr/bin/${1#*=} || -x /usr/sbin/${1#*=}) ]]; then return; fi
  dpkg-query --show --showformat='${db:Status-Status}\n' "${1%=*}" 2>/dev/null | grep -qx installed
}

has_unit() { [[ -e /lib/systemd/system/$1 || -e /etc/systemd/system/$1 ]]; }

# Installs packages, removes none, and neither starts nor enables a server that they bring.
apt_install() (
  local service absent=() policy=/usr/sbin/policy-rc.d
  for service in "${services[@]}"; do
    has_unit "$service" || absent+=("$service")
  done
  if [[ ! -e $policy ]]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod 755 "$policy"
  fi
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  # One broken third-party source fails the update, and need not fail the install.
  apt-get update -qq || true
  local status=0 install=(apt-get install -y -qq --no-install-recommends --no-remove
    -o DPkg::Lock::Timeout=300 "$@")
  "${install[@]}" --download-only || return
  # From here an interruption waits: a half-installed server would be enabled by the next dpkg run.
  trap 'status=130' HUP INT TERM
  setsid --wait "${install[@]}" || status=$?
  for service in "${absent[@]}"; do
    if has_unit "$service" && command -v systemctl >/dev/null; then
      systemctl disable --quiet "$service" || true
    fi
  done
  return "$status"
)

install_packages() {
  command -v dpkg-query >/dev/null || die "this script needs Debian 12 or Ubuntu 24.04"
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("${package%=*}")
  done
  ((${#missing[@]} > 0)) || return 0
  say "Installing ${missing[*]}"
  apt_install "${missing[@]}" </dev/null >&2 || die "cannot install the packages above"
}

# Runs a command in the checkout as its owner, so that sudo leaves no root-owned build/ behind.
as_owner() (
  cd "$root" || exit
  # With these, a second clone reuses the first one's compiled objects.
  export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  local owner output=$root
  [[ ! -e $root/build ]] || output=$root/build
  owner=$(stat --format=%U "$output")
  if [[ $owner != root ]] && runuser -u "$owner" -- test -w "$output" 2>/dev/null; then
    exec runuser -u "$owner" -- "$@"
  fi
  exec "$@"
)

# configure PRESET [CMAKE ARGUMENTS]
configure() {
  require_version cmake 4.4
  as_owner cmake --preset "$@" --log-level=WARNING >/dev/null
}

# build PRESET [CMAKE ARGUMENTS] [--target TARGET...]
build() {
  local options=()
  while (($# > 0)) && [[ $1 != --target ]]; do options+=("$1") && shift; done
  # A compiler can take 2 GiB on the larger sources.
  local jobs
  jobs=$(awk -v cores="$(nproc)" \
    '/^MemTotal/ { fit = int($2 / 2000000); print fit < 1 ? 1 : fit < cores ? fit : cores }' \
    /proc/meminfo)
  configure "${options[@]}" &&
    as_owner cmake --build --preset "${options[0]}" --parallel "$jobs" "$@"
}

fuzz_targets=("$root"/tests/fuzz/*_fuzz.cpp)
fuzz_targets=("${fuzz_targets[@]##*/}")
fuzz_targets=("${fuzz_targets[@]%_fuzz.cpp}")

# run_fuzzer TARGET SECONDS [LIBFUZZER FLAGS]: goes on from the inputs that earlier runs kept.
run_fuzzer() {
  local work=build/fuzz/runs/$1 status=0
  as_owner /usr/bin/python3 -B tests/fuzz/seeds.py "$1" "$work" || return
  as_owner mkdir -p "$work/corpus"
  as_owner "build/fuzz/bin/fuzz_$1" -max_total_time="$2" -max_len=4096 -timeout=30 \
    -print_funcs=0 -dict="$work/dictionary" -artifact_prefix="$work/" "${@:3}" \
    "$work/corpus" "$work/seeds" 2>&1 | as_owner tee "$work/log" >/dev/null || status=$?
  if ((status == 0)); then
    echo "$1: $(grep -a DONE "$root/$work/log")"
  else
    grep -av '^#[0-9]' "$root/$work/log"
  fi
  return "$status"
}
