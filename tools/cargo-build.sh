#!/bin/sh
# Builds the Rust library, from src/. Arguments go to cargo.
set -eu

PATH="$PATH:${CARGO_HOME:-${HOME:-}/.cargo}/bin"
sh ../tools/check-rust.sh
rustc --version
exec cargo build --lib --release --locked --jobs "${CARGO_BUILD_JOBS:-2}" \
  --manifest-path rust/Cargo.toml "$@"
