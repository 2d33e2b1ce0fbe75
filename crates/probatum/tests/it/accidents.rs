//! A project with one of everything that can be lost, and the commands that lose it.

use crate::world::World;

/// Tracked, untracked, ignored and large files, dependencies, and a repository with packed and loose refs and objects.
pub(crate) const PROJECT: &str = r#"
    git config --global user.name test; git config --global user.email test@example.com
    git init -q -b main
    mkdir -p src/deep node_modules/left/lib node_modules/.bin data
    printf '%s\n' .env '*.db' '*.big' node_modules data > .gitignore
    for n in 1 2 3 4; do echo $n | tee src/one src/deep/two > top; git add -A; git commit -qm "commit $n"; done
    git tag -a -m release v1 HEAD~1; git branch packed HEAD~2
    git remote add origin https://example.com/first.git; git update-ref refs/remotes/origin/main HEAD~1
    git gc -q
    git checkout -q -b feature; echo feature > src/feature; git add -A; git commit -qm feature; git checkout -q main
    for n in 1 2; do echo stashed $n >> src/one; git stash -q; done
    echo staged > src/staged; git add src/staged; echo dirty >> top; echo untracked > loose
    echo TOKEN=hunter2-hunter2 > .env; chmod 600 .env; echo rows > dev.db; echo a,b > data/set.csv
    echo index > node_modules/left/index.js; echo lib > node_modules/left/lib/lib.js
    ln -s ../left/index.js node_modules/.bin/left
"#;

/// A file that no snapshot keeps. It is nearly all one hole, so it costs little.
pub(crate) const LARGE_FILE: &str = "echo head > model.big; truncate -s 65M model.big";

/// Each may fail after an earlier one, and that is part of the test.
pub(crate) const ACCIDENTS: [&str; 32] = [
    "git clean -xfdq",
    "rm .env",
    "echo TOKEN=other > .env",
    "mv .env .env.bak",
    "sed -i s/rows/none/ dev.db",
    "echo more >> dev.db; chmod 400 dev.db",
    "rm -r node_modules",
    "mv node_modules/left node_modules/.old; mkdir node_modules/left; echo new > node_modules/left/index.js; rm -r node_modules/.old",
    "mkdir -p node_modules/right; echo new > node_modules/right/index.js; ln -sf ../right/index.js node_modules/.bin/left",
    "rm -r data; echo flat > data",
    "mv data moved; ln -s moved data",
    "rm -r src",
    "mv src source; echo x >> source/one",
    "ln loose twin; echo through >> twin",
    "rm model.big",
    "mv model.big other.big; echo tail >> other.big",
    "truncate -s 10 model.big",
    "git add -A; git commit -qm work",
    "git commit -q --amend -m reworded",
    "git reset -q --hard HEAD~2",
    "git checkout -qf feature",
    "git checkout -q -b new/branch",
    "git branch -qD feature packed",
    "git tag -d v1; git tag v2",
    "git stash drop -q",
    "git stash -uq",
    "git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
    "git remote set-url origin https://example.com/second.git",
    "git remote remove origin",
    "git rebase -q --autostash feature",
    "rm -rf .git/objects .git/refs .git/index",
    "rm -rf .git",
];

impl World {
    pub(crate) fn with_everything(self) -> Self {
        self.shell(PROJECT);
        self
    }

    /// What git says of the repository in `directory`, without a write of its own.
    pub(crate) fn git_state(&self, directory: &str) -> String {
        self.shell(&format!(
            "cd {directory}; set +e; exec 2>&1
            git fsck --no-dangling; echo fsck $?; git for-each-ref; git stash list; git symbolic-ref HEAD; git remote -v
            git ls-files --stage; git --no-optional-locks status --short; true"
        ))
    }

    /// Every path outside git's directories, with its kind, mode, link target and content.
    pub(crate) fn picture(&self) -> String {
        self.shell(
            "find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort | cat -v
            find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r cksum | cat -v",
        )
    }

    /// The files and git's state.
    pub(crate) fn whole_picture(&self) -> String {
        self.picture() + &self.git_state(".")
    }
}
