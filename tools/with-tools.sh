#!/bin/sh
# Usage: with-tools.sh demo|test|develop|bench COMMAND...
#
# Runs COMMAND with R, Rust and the R packages of that group on the PATH. The machine's own are
# used if they are complete. Otherwise they come from conda-forge, into the user's cache folder,
# or, on a machine with no conda client, from Debian's packages.
set -eu

group=$1
shift
tests="testthat AER bit64 callr data.table ergm glmnet gmm haven igraph MASS Matrix network nnet"
tests="$tests arrow DBI dbplyr dplyr duckdb RSQLite sparklyr"
tests="$tests broom car emmeans generics ggplot2 insight lmtest marginaleffects modelsummary parsnip"
tests="$tests parameters performance workflows"
tests="$tests nycflights13 quantreg sandwich statmod survival tibble withr"
case $group in
  demo) packages="nycflights13" ;;
  test) packages=$tests ;;
  develop) packages="$tests jsonlite knitr lintr pkgdown rmarkdown roxygen2" ;;
  bench) packages="$tests biglm conquer fastglm fixest speedglm" ;;
  *) echo "Unknown group: $group" >&2; exit 2 ;;
esac

# sparklyr 1.9 can't read a table through dbplyr 2.6.
dbplyr_version=2.5.2

here=$(dirname "$0")
rust_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$here/../src/rust/Cargo.toml")
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/implicitsgd/tools
PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
[ ! -d "$prefix/bin" ] || PATH="$prefix/bin:$PATH"

has_r() {
  # shellcheck disable=SC2086
  Rscript -e 'found <- vapply(commandArgs(TRUE), function(name) system.file(package = name), "")' \
    -e 'clash <- "sparklyr" %in% names(found) && packageVersion("dbplyr") >= "2.6"' \
    -e 'quit(status = getRversion() < "4.2" || !all(nzchar(found)) || clash)' $packages >/dev/null 2>&1 &&
    { [ "$group" != develop ] || { command -v pandoc && command -v qpdf; } >/dev/null; }
}

has_rust() { sh "$here/check-rust.sh" >/dev/null 2>&1; }

named() { for name in $packages; do echo "$1$name"; done | tr '[:upper:]' '[:lower:]'; }

from_conda() {
  wanted="r-base=4.5 $(named r- | sed "s/^r-dbplyr$/r-dbplyr=$dbplyr_version/")"
  [ "$group" != develop ] || wanted="$wanted pandoc qpdf"
  has_rust || wanted="$wanted rust>=$rust_version"
  if [ -d "$prefix/conda-meta" ]; then verb=install; else verb=create; fi
  # shellcheck disable=SC2086
  "$1" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge $wanted
  PATH="$prefix/bin:$PATH"
}

from_debian() {
  wanted="r-base-dev $(named r-cran-)"
  [ "$group" != develop ] || wanted="$wanted pandoc qpdf"
  if [ "$(id -u)" = 0 ]; then as_root=env; else as_root=sudo; fi
  $as_root apt-get update -qq
  # shellcheck disable=SC2086
  $as_root apt-get install -y -qq --no-install-recommends $wanted
}

conda=$(command -v micromamba || command -v mamba || command -v conda || true)
# Debian lacks these. The demo and the tests can do without them.
if [ -z "$conda" ]; then
  for name in arrow duckdb ergm marginaleffects modelsummary nycflights13 parsnip sparklyr workflows; do
    packages=$(echo "$packages" | sed "s/$name//")
  done
fi

if ! has_r || ! has_rust; then
  if [ -n "$conda" ]; then
    echo "Installing R and its packages from conda-forge into $prefix" >&2
    from_conda "$conda"
  elif ! has_r && command -v apt-get >/dev/null; then
    echo "Installing R and its packages with apt-get" >&2
    from_debian || true
  fi
  if ! has_r; then
    echo "This needs R 4.2 or later with these packages: $packages." >&2
    echo "Install them, or install micromamba so that this script can." >&2
    exit 1
  fi
  sh "$here/check-rust.sh"
fi

exec "$@"
