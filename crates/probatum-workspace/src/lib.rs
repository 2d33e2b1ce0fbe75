//! Reads, searches, edits and snapshots a project.
