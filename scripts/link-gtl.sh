#!/bin/bash
# Cargo's wrapper for rustc on a Cray: links the library for GPU buffers into the MPI programs.
# RUSTFLAGS would link it into the driver and the build scripts too, which run where there is no GPU driver.
[[ " $* " == *" --extern harness="* ]] || exec "$@"
exec "$@" -C "link-arg=$GTL_FOLDER" -C "link-arg=-Wl,--push-state,--no-as-needed,$GTL_LIBRARY,--pop-state"
