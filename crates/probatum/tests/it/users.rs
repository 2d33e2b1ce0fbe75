//! Runs a test on each backend, as root and as an ordinary user.

use std::os::unix::fs::lchown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::world::World;

const NOBODY: u32 = 65534;
const BINARY: &str = env!("CARGO_BIN_EXE_probatum");

/// Runs its arguments under a seccomp listener, as some container runtimes do. A process can have only one.
const WITH_A_LISTENER: &str = "import ctypes, os, platform, struct, sys
allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))
libc, zero = ctypes.CDLL(None), ctypes.c_ulong(0)
assert libc.prctl(38, ctypes.c_ulong(1), zero, zero, zero) == 0
seccomp = 317 if platform.machine() == 'x86_64' else 277
os.set_inheritable(libc.syscall(seccomp, 1, 8, struct.pack('HP', 1, ctypes.addressof(allow))), True)
os.execv(sys.argv[1], sys.argv[1:])";

/// Makes tests of each named function, which takes a new [`World`].
macro_rules! everywhere {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::world::World;

            #[test]
            fn bubblewrap() {
                World::for_each_user("bubblewrap", super::$test);
            }

            #[test]
            fn landlock() {
                World::for_each_user("landlock", super::$test);
            }
        }
    )*};
}
pub(crate) use everywhere;

impl World {
    /// As the current user and, if that is root, as an ordinary one too.
    pub(crate) fn of_each_user() -> impl DoubleEndedIterator<Item = Self> {
        let is_root = rustix::process::geteuid().is_root();
        [Self::new()].into_iter().chain(is_root.then(Self::of_ordinary_user))
    }

    pub(crate) fn for_each_user(backend: &str, test: fn(World)) {
        for mut world in Self::of_each_user() {
            world = world.on(backend);
            println!("on {backend}, as {}", world.shell("id -un"));
            assert_eq!(world.backend(), backend);
            test(world);
        }
    }

    /// `command`, as on a machine where no call can be intercepted.
    pub(crate) fn without_interception(&self, command: &Command) -> Command {
        let mut python = self.program("python3");
        python.args(["-c", WITH_A_LISTENER]).arg(command.get_program()).args(command.get_args());
        python
    }

    pub(crate) fn backend(&self) -> String {
        let doctor = self.probatum(&["doctor", "--json"]).json_lines();
        doctor[0]["sandbox"]["backend"].as_str().unwrap().to_owned()
    }

    fn of_ordinary_user() -> Self {
        let mut world = Self::new();
        world.user = Some(NOBODY);
        // The build may lie where only root can go. Another process copies it, since a program cannot run while any
        // fork of ours has it open for writing.
        let cp = |how| Command::new("cp").args([how, BINARY]).arg(world.binary()).output();
        assert!(["-l", "-p"].into_iter().any(|how| cp(how).unwrap().status.success()));
        world
    }

    pub(crate) fn binary(&self) -> PathBuf {
        let copy = self.user.map(|_| self.path("../bin/probatum"));
        self.emulator.clone().or(copy).unwrap_or(BINARY.into())
    }

    /// Has `command` run as the world's user, who gets all that the test has written so far.
    pub(crate) fn hand_over(&self, command: &mut Command) {
        let Some(user) = self.user else { return };
        command.uid(user).gid(user);
        let entries = walkdir::WalkDir::new(self.path("../")).into_iter().flatten();
        // The binary may be a hard link to the build's.
        for entry in entries.filter(|entry| entry.path() != self.binary()) {
            // A live run may have removed it since.
            lchown(entry.path(), Some(user), Some(user)).ok();
        }
    }
}
