//! Matches an inline test to the name that its runner gives it.

use std::path::Path;

use probatum_core::TestId;

use super::{InlineTest, InlineTestKind};
use crate::guard::file_name;

impl InlineTest {
    /// A name for it, where no runner has given one.
    pub(in crate::guard) fn id(&self) -> TestId {
        let name = match self.owner.is_empty() {
            true => file_name(&self.file).to_owned(),
            false => self.owner.join("::"),
        };
        TestId { suite: self.file.to_string_lossy().into_owned(), name }
    }

    /// Whether `id` stands for it, or for one of its cases.
    pub(in crate::guard) fn answers_to(&self, id: &TestId) -> bool {
        match self.kind {
            InlineTestKind::RustTest => self.is_rust_test(&id.name),
            InlineTestKind::RustDoctest => self.is_in(&id.suite) && self.is_rust_doctest(&id.name),
            InlineTestKind::PythonDoctest => self.is_python_doctest(&id.name),
            InlineTestKind::InSource => self.is_in(&id.suite),
        }
    }

    /// Either path may be the one that starts further up.
    fn is_in(&self, suite: &str) -> bool {
        !suite.is_empty() && (self.file.ends_with(suite) || Path::new(suite).ends_with(&self.file))
    }

    /// `module::tests::name`, with `::case` after it if a macro makes several of it.
    fn is_rust_test(&self, name: &str) -> bool {
        let (name, module) = (format!("::{name}::"), self.rust_module());
        let path = |module: &[String]| format!("::{}::", [module, &self.owner].concat().join("::"));
        match module {
            Some(module) => name.starts_with(&path(&module)),
            None => name.contains(&path(&[])),
        }
    }

    /// `module::Item (doctest…)`, where the crate's own documentation has no item.
    fn is_rust_doctest(&self, name: &str) -> bool {
        let Some((path, _)) = name.split_once("(doctest") else { return false };
        let module = self.rust_module().unwrap_or_default();
        let documented = self.owner.last().or(module.last()).map_or("", String::as_str);
        self.is_markdown() || path.trim().rsplit("::").next() == Some(documented)
    }

    /// `package.module.Class.method`, or the name of a text file.
    fn is_python_doctest(&self, name: &str) -> bool {
        let path: Vec<_> = self.modules().pop().into_iter().chain(self.owner.clone()).collect();
        format!(".{name}").ends_with(&format!(".{}", path.join(".")))
            || name == file_name(&self.file)
    }

    /// Absent where the crate is not laid out below `src`, so that its root could be anywhere.
    fn rust_module(&self) -> Option<Vec<String>> {
        let modules = self.modules();
        let is_usual = self.file.iter().any(|name| name == "src")
            && modules.first().is_none_or(|first| first != "bin");
        is_usual.then_some(modules)
    }

    /// Its file's path below `src`, as an import would spell it.
    fn modules(&self) -> Vec<String> {
        let path = self.file.with_extension("");
        let below = path.iter().rev().take_while(|name| *name != "src");
        let mut names: Vec<_> = below.map(|name| name.to_string_lossy().into_owned()).collect();
        names.reverse();
        names.pop_if(|last| ["lib", "main", "mod", "__init__"].contains(&last.as_str()));
        names
    }
}
