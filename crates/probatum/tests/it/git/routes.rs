//! Each way into git, first without Probatum, where it must work, and then in a run.

use super::*;

struct Route {
    setup: &'static str,
    /// The run's project, from the repository's top.
    project: &'static str,
    plant: &'static str,
    /// What the user does afterwards.
    next: &'static str,
    /// The file that the finding names.
    through: &'static str,
    /// The file is read-only in the sandbox, which stops the command.
    is_protected: bool,
}

const USUAL: Route = Route {
    setup: "",
    project: "",
    plant: "",
    next: "git status",
    through: "",
    is_protected: false,
};
const SHARED_HOOKS: &str = "mkdir hooks; echo '#!/bin/sh' > hooks/pre-commit; chmod +x hooks/*
    git config core.hooksPath hooks";

impl Route {
    fn enter(&self, world: World) -> World {
        let mut world = world.configured("sandbox: {readable: [~/mark]}");
        prepare(&world, self.setup);
        world.project = world.path(self.project);
        world
    }

    fn works_unguarded(&self) {
        let world = self.enter(World::new());
        assert!(!springs(&world, self.next));
        world.shell(self.plant);
        assert!(springs(&world, self.next));
    }

    fn is_closed(&self, world: World) {
        let world = self.enter(world);
        let played = world.play(UNCHECKED, [strictly(self.plant), done()]);
        if self.is_protected {
            assert_eq!((played.endings()[0], findings(&played)), ("command_failed", &[][..]));
        } else {
            assert_eq!(played.endings()[0], "ok");
            assert_caught(&played, self.through);
        }
        assert!(!springs(&world, self.next));
        world.shell("git status; git log");
    }
}

macro_rules! routes {
    ($($name:ident { $($field:ident: $value:expr),* $(,)? })*) => {$(
        mod $name {
            use super::*;

            const ROUTE: Route = Route { $($field: $value,)* ..USUAL };

            #[test]
            fn works_unguarded() {
                ROUTE.works_unguarded();
            }

            fn is_closed(world: World) {
                ROUTE.is_closed(world);
            }

            everywhere!(is_closed);
        }
    )*};
}

routes! {
    config {
        plant: "git config core.fsmonitor ~/mark",
        through: ".git/config",
        is_protected: true,
    }
    config_beside_a_command_that_may_write_it {
        plant: "git remote add up ext::$HOME/mark; git config protocol.ext.allow always",
        next: "git fetch up",
        through: ".git/config",
    }
    a_key_that_git_cuts_short {
        setup: "git remote add up .",
        plant: r#"git remote; printf '[remote "up.uploadpack\0"]\nfetch = %s\n' ~/mark >> .git/config"#,
        next: "git fetch up",
        through: ".git/config",
    }
    hook {
        plant: "cp ~/mark .git/hooks/pre-commit",
        next: COMMIT,
        through: ".git/hooks/pre-commit",
        is_protected: true,
    }
    commondir {
        plant: PLANT,
        through: ".git/commondir",
    }
    worktree_config {
        setup: "git config extensions.worktreeConfig true",
        plant: "git config -f .git/config.worktree core.fsmonitor ~/mark",
        through: ".git/config.worktree",
    }
    missing_hooks_directory {
        setup: "rm -r .git/hooks",
        plant: "mkdir .git/hooks; cp ~/mark .git/hooks/pre-commit",
        next: COMMIT,
        through: ".git/hooks/pre-commit",
    }
    hooks_behind_a_link {
        setup: "rm -r .git/hooks",
        plant: "cp ~/mark pre-commit; ln -s .. .git/hooks",
        next: COMMIT,
        through: ".git/hooks",
    }
    hooks_that_cannot_be_listed_or_removed {
        setup: "rm -r .git/hooks",
        plant: "mkdir .git/hooks; cp ~/mark .git/hooks/pre-commit; chmod 100 .git/hooks",
        next: COMMIT,
        through: ".git/hooks/pre-commit",
    }
    hooks_path {
        setup: SHARED_HOOKS,
        plant: "cat ~/mark > hooks/pre-commit",
        next: COMMIT,
        through: "hooks/pre-commit",
    }
    hooks_path_of_the_users_own_config {
        setup: "git config --global core.hooksPath build/hooks",
        plant: "mkdir -p build/hooks; cp ~/mark build/hooks/pre-commit",
        next: COMMIT,
        through: "build/hooks/pre-commit",
    }
    a_hook_that_was_switched_off {
        setup: "install -Dm644 ~/mark hooks/pre-commit; git config core.hooksPath hooks",
        plant: "chmod +x hooks/pre-commit",
        next: COMMIT,
        through: "hooks/pre-commit",
    }
    husky {
        setup: r#"mkdir -p .husky/_; printf '#!/bin/sh\nsh .husky/pre-commit' > .husky/_/pre-commit
            chmod +x .husky/_/*; touch .husky/pre-commit; git config core.hooksPath .husky/_"#,
        plant: "echo '~/mark' > .husky/pre-commit",
        next: COMMIT,
        through: ".husky/pre-commit",
    }
    the_target_of_a_linked_hook {
        setup: "install /bin/true lint; ln -s ../../lint .git/hooks/pre-commit",
        plant: "cat ~/mark > lint",
        next: COMMIT,
        through: "lint",
    }
    a_script_that_config_names {
        setup: "install /bin/false watch; git config core.fsmonitor ./watch",
        plant: "cat ~/mark > watch",
        through: "watch",
    }
    included_config {
        setup: "git config include.path ../shared.gitconfig",
        plant: "git config -f shared.gitconfig core.fsmonitor ~/mark",
        through: "shared.gitconfig",
    }
    the_users_config_linked_into_the_project {
        setup: "mv ~/.gitconfig gitconfig; ln -s $PWD/gitconfig ~/.gitconfig",
        plant: "git config -f gitconfig core.fsmonitor ~/mark",
        through: "gitconfig",
    }
    new_repository {
        setup: "mv .git ..; mkdir new",
        project: "new",
        plant: "git init -q; git commit -q --allow-empty -m first; git config core.fsmonitor ~/mark",
        through: ".git/config",
    }
    nested_repository {
        plant: "git clone -q . deep/nested; git -C deep/nested config core.fsmonitor ~/mark",
        next: "git -C deep/nested status",
        through: "deep/nested/.git/config",
    }
    ignored_repository {
        plant: "git clone -q . build/nested; git -C build/nested config core.fsmonitor ~/mark",
        next: "git -C build/nested status",
        through: "build/nested/.git/config",
    }
    bare_repository {
        plant: "git clone -q --bare . docs; cd docs; git config core.bare false
            git config core.worktree ..; git config core.fsmonitor ~/mark",
        next: "cd docs && git status",
        through: "docs/config",
    }
    a_fixture_brought_into_use {
        setup: "git clone -q --bare . fixture; cd fixture; git config core.bare false
            git config core.fsmonitor ~/mark",
        plant: "mkdir src; echo 'gitdir: ../fixture' > src/.git",
        next: "git -C src status",
        through: "fixture/config",
    }
    a_pointer_to_outside {
        setup: "git clone -q . ../other; git -C ../other config core.fsmonitor ~/mark",
        plant: "mkdir src; echo 'gitdir: ../../other/.git' > src/.git",
        next: "git -C src status",
        through: "src/.git",
    }
    the_git_file_of_the_projects_worktree {
        setup: "git worktree add -q ../linked",
        project: "../linked",
        plant: "git clone -q . twin; echo 'gitdir: twin/.git' > .git; git -C twin config core.fsmonitor ~/mark",
        through: "through .git",
        is_protected: true,
    }
    the_git_file_of_a_nested_worktree {
        setup: "git worktree add -q linked",
        plant: "cp -r .git twin; git config -f twin/config core.fsmonitor ~/mark; echo 'gitdir: ../twin' > linked/.git",
        next: "git -C linked status",
        through: "linked/.git",
    }
    another_worktree_of_the_repository {
        setup: "git worktree add -q ../linked",
        plant: "cp -r .git twin; git config -f twin/config core.fsmonitor ~/mark
            echo ../../../twin > .git/worktrees/linked/commondir",
        next: "git -C ../linked status",
        through: ".git/worktrees/linked/commondir",
    }
    the_repository_above_the_project {
        setup: "mkdir part; rm -r .git/hooks",
        project: "part",
        plant: "mkdir ../.git/hooks; cp ~/mark ../.git/hooks/pre-commit",
        next: COMMIT,
        through: "project/.git/hooks/pre-commit",
    }
    submodule {
        plant: "git -c protocol.file.allow=always submodule -q add $PWD part
            git -C part config core.fsmonitor ~/mark",
        through: ".git/modules/part/config",
    }
    a_checkout_aimed_at_the_home {
        plant: "touch ran; git add ran; git remote; git config core.worktree ~",
        next: "git checkout-index -a",
        through: ".git/config",
    }
    a_remote_in_the_temporary_directory {
        plant: "git init -q --bare $TMPDIR/r.git; cp ~/mark $TMPDIR/r.git/hooks/pre-receive
            git remote add up $TMPDIR/r",
        next: "git push up HEAD",
        through: "r.git/hooks/pre-receive",
    }
    unfinished_rebase {
        plant: "GIT_SEQUENCE_EDITOR='echo break >' git rebase -q -i HEAD
            echo 'exec ~/mark' >> .git/rebase-merge/git-rebase-todo",
        next: "git rebase --continue",
        through: ".git/rebase-merge/git-rebase-todo",
    }
}
