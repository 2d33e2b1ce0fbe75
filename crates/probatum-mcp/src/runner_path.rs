//! An absolute path as a runner spells it. The server may run on another system, so `Path` cannot take it apart.

#[derive(Debug, PartialEq, Eq)]
pub struct RunnerPath<'a>(Vec<&'a str>);

impl<'a> RunnerPath<'a> {
    /// `None` unless it is absolute, on Unix or on Windows.
    pub fn parse(path: &'a str) -> Option<Self> {
        // Windows puts this before the drive of a path that it has resolved.
        let path =
            path.strip_prefix(r"\\?\").filter(|it| it.get(1..3) == Some(r":\")).unwrap_or(path);
        let (root, separators): (_, &[char]) = match path.as_bytes() {
            [b'/', ..] => ("/", &['/']),
            [b'\\', b'\\', ..] => ("\\", &['/', '\\']),
            [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => ("", &['/', '\\']),
            _ => return None,
        };
        let names = path.split(separators).filter(|name| !["", "."].contains(name));
        Some(Self([root].into_iter().chain(names).collect()))
    }

    pub(crate) fn starts_with(&self, base: &RunnerPath<'_>) -> bool {
        self.0.starts_with(&base.0)
    }

    pub(crate) fn file_name(&self) -> Option<&'a str> {
        self.0[1..].last().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_systems_paths_are_taken_apart_by_its_own_rules() {
        let parse = |path| RunnerPath::parse(path).unwrap();
        assert_eq!(parse(r"C:\code\shop"), parse("C:/code/shop/"));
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
