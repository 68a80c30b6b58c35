#!/bin/sh
# Fails, with a plain message, unless cargo and rustc are new enough.
set -eu

needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$(dirname "$0")/../src/rust/Cargo.toml")

refuse() {
  printf '\n%s\n%s\n%s\n\n' \
    "implicitsgd needs Rust $needed or later, but $1." \
    "Install or update Rust with rustup (https://rustup.rs), or with conda-forge's package 'rust'," \
    "then try again." >&2
  exit 1
}

for tool in cargo rustc; do
  found=$("$tool" --version 2>/dev/null | cut -d ' ' -f 2)
  [ -n "$found" ] || refuse "no working $tool is on the PATH"
  oldest=$(printf '%s\n%s\n' "$needed" "$found" | sort -t . -k 1,1n -k 2,2n | head -n 1)
  [ "$oldest" = "$needed" ] || refuse "this $tool is version $found"
done
