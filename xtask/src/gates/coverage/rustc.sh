#!/bin/sh
# Runs rustc with coverage on, and links the profile.o that lies beside this script.
exec "$@" -Cinstrument-coverage "-Clink-arg=$(dirname "$0")/profile.o"
