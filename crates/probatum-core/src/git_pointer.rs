//! Parses the files that point git to another directory, exactly as git does. Whether to trust the path is the
//! caller's decision.

/// The path in a `.git` file, which reads `gitdir: PATH`.
pub fn parse_dot_git(file: &[u8]) -> Option<&[u8]> {
    file.strip_prefix(b"gitdir: ").map(parse_path)
}

/// The path in a file that holds nothing else, as `commondir` and a worktree's `gitdir` do.
pub fn parse_path(file: &[u8]) -> &[u8] {
    let end = file.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
    file[..end].split(|byte| *byte == 0).next().unwrap_or_default()
}
