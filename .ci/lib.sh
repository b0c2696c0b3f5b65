# shellcheck shell=bash
# What the scripts in this folder share. Each installer does its work once, and puts the result on PATH.
# They need Debian, Go, a C compiler and micromamba.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/tacho-tools

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_conda NAME PACKAGE... installs from conda-forge into a prefix of its own, and again when the list changes.
install_conda() {
  local prefix=$tools/$1
  shift
  if [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "micromamba is missing: https://mamba.readthedocs.io" >&2
      exit 1
    fi
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
    echo "$*" >"$prefix/.packages"
  fi
  export PATH=$prefix/bin:$PATH
}

# install_debian PROGRAM PACKAGE installs a package on the system, unless its program is there.
install_debian() {
  if ! command -v "$1" >/dev/null; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$2"
  fi
}

# unpack_debian PROGRAM PACKAGE takes a program from a package that would start a server if it were installed.
unpack_debian() {
  local prefix=$tools/$1
  if [ ! -x "$prefix/usr/bin/$1" ]; then
    rm -rf "$prefix"
    mkdir -p "$prefix"
    as_root apt-get update -qq
    (cd "$prefix" && apt-get download -qq "$2" && dpkg-deb --extract "$2"_*.deb .)
  fi
  # Last, so that the package's other programs hide none.
  export PATH=$PATH:$prefix/usr/bin
}

# install_postgres installs Debian's PostgreSQL without a cluster, so that no server starts. It is not unpacked
# among the tools, because root's tests run it as another user, who may not enter root's home.
install_postgres() {
  if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    local setting=/etc/postgresql-common/createcluster.d/tacho-ci.conf
    as_root mkdir -p "${setting%/*}"
    echo 'create_main_cluster = false' | as_root tee "$setting" >/dev/null
    install_debian initdb postgresql
    as_root rm "$setting"
  fi
}

# install_go PACKAGE VERSION builds a command, outside go.mod so that it adds nothing to tacho's requirements.
install_go() {
  local name=${1##*/}
  local prefix=$tools/$name-$2
  if [ ! -x "$prefix/$name" ]; then
    GOBIN=$prefix go install "$1@$2"
  fi
  export PATH=$prefix:$PATH
}

# install_npm PACKAGE VERSION unpacks a package's files, and runs none of its scripts.
install_npm() {
  local prefix=$tools/$1
  if ! grep -qs "\"version\": \"$2\"" "$prefix/node_modules/$1/package.json"; then
    command -v npm >/dev/null || install_conda node nodejs
    npm install --silent --ignore-scripts --no-audit --prefix "$prefix" "$1@$2"
  fi
}

# install_server NAME installs a real inference server that needs no GPU, by the script in testdata/NAME.
install_server() {
  "testdata/$1/install" "$tools/$1"
  export PATH=$tools/$1/bin:$PATH
}

install_linter() {
  install_conda lint 'golangci-lint=2.12'
  # Its cache is keyed by content but holds absolute paths. Shared with another checkout, it replays that one's
  # results, and misses the nolint comments of files that are no longer there.
  GOLANGCI_LINT_CACHE=$tools/lint-cache/$(pwd -P | sha256sum | cut -c1-16)
  export GOLANGCI_LINT_CACHE
}

# with_race COMMAND... gives -race to the go commands that a tool runs, so that it shares the tests' compile.
with_race() {
  GOFLAGS="$(go env GOFLAGS) -race" "$@"
}
