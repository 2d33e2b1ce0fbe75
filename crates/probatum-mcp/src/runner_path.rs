//! An absolute path as a runner spells it. The server may run on another system, so `Path` cannot take it apart.

#[derive(Debug, PartialEq, Eq)]
pub struct RunnerPath<'a> {
    /// A slash, a backslash, or a drive's capital letter.
    root: u8,
    names: Vec<&'a str>,
}

impl<'a> RunnerPath<'a> {
    /// `None` unless it is absolute, on Unix or on Windows.
    pub fn parse(path: &'a str) -> Option<Self> {
        // Windows puts this before the drive of a path that it has resolved.
        let path =
            path.strip_prefix(r"\\?\").filter(|it| it.get(1..3) == Some(r":\")).unwrap_or(path);
        let (root, rest, separators): (_, _, &[char]) = match path.as_bytes() {
            [b'/', ..] => (b'/', path, &['/']),
            [b'\\', b'\\', ..] => (b'\\', path, &['/', '\\']),
            [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => {
                (drive.to_ascii_uppercase(), &path[2..], &['/', '\\'])
            }
            _ => return None,
        };
        Some(Self {
            root,
            names: rest.split(separators).filter(|name| !["", "."].contains(name)).collect(),
        })
    }

    pub(crate) fn starts_with(&self, base: &RunnerPath<'_>) -> bool {
        self.root == base.root && self.names.starts_with(&base.names)
    }

    pub(crate) fn file_name(&self) -> Option<&'a str> {
        self.names.last().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_systems_paths_are_taken_apart_by_its_own_rules() {
        let parse = |path| RunnerPath::parse(path).unwrap();
        assert_eq!(parse(r"C:\code\shop"), parse("c:/code/shop/"));
        assert_eq!(parse(r"\\?\C:\code"), parse(r"C:\code"));
        assert_eq!(parse(r"\\nas\code\shop").file_name(), Some("shop"));
        assert_eq!(parse(r"/code/a\b").file_name(), Some(r"a\b"));
        assert!(parse(r"C:\code\shop\web").starts_with(&parse(r"C:\code\shop")));
        for (path, base) in
            [(r"C:\code\shop2", r"C:\code\shop"), (r"/a\b", "/a"), ("/C:/a", "C:/a")]
        {
            assert!(!parse(path).starts_with(&parse(base)), "{path}");
        }
        assert!(["shop", "C:shop", r"\shop", ""].iter().all(|it| RunnerPath::parse(it).is_none()));
    }
}
