//! Detects and runs a project's checks.
