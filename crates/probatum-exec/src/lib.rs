//! Jobs, their supervisor and the sandbox.
