//! Landlock's rules. Every feature is asked for by the kernel's own version, and is then required:
//! the library's best-effort mode would drop rules silently.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath,
    Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::{Network, Restrictions};
use crate::fs_view::{self, FsView};

/// A version of Landlock that we can use.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Abi(u8);

impl Abi {
    /// Before this version, any readable file could be truncated.
    const OLDEST: u8 = 3;
    /// The last version whose features we use.
    const NEWEST: u8 = 9;

    #[expect(unsafe_code, reason = "the library does not tell the kernel's version")]
    pub(super) fn detect(newest: u8) -> Option<Self> {
        const ASK_VERSION: libc::c_uint = 1;
        let no_rules = std::ptr::null::<libc::c_void>();
        // SAFETY: with this flag the call takes a null pointer, and only returns a number.
        let version = unsafe {
            libc::syscall(libc::SYS_landlock_create_ruleset, no_rules, 0_usize, ASK_VERSION)
        };
        let version = u8::try_from(version).ok()?.min(newest).min(Self::NEWEST);
        (version >= Self::OLDEST).then_some(Self(version))
    }

    pub(super) fn guards_ports(self) -> bool {
        self.0 >= 4
    }

    /// The same version guards abstract Unix sockets.
    pub(super) fn guards_signals(self) -> bool {
        self.0 >= 6
    }

    /// Whether a command can be kept to the Unix sockets that it made itself.
    pub(super) fn guards_sockets(self) -> bool {
        self.0 >= 9
    }
}

pub(super) fn restrict(abi: Abi, restrictions: &Restrictions) -> Result<(), RulesetError> {
    let version = ABI::from(i32::from(abi.0));
    let mut handled = AccessFs::from_all(version);
    let mut scopes = Scope::from_all(version);
    if restrictions.network == Network::Host {
        handled.remove(AccessFs::ResolveUnix);
    }
    // An abstract socket belongs to a network, so in a private one it can only be another job's.
    if matches!(restrictions.network, Network::Host | Network::Private) {
        scopes.remove(Scope::AbstractUnixSocket);
    }
    let mut ruleset = strict_ruleset().handle_access(handled)?;
    if abi.guards_signals() {
        ruleset = ruleset.scope(scopes)?;
    }
    let mut ports = &[][..];
    if let Network::Ports(granted) = &restrictions.network {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
        if restrictions.own_ports.is_none() {
            ruleset = ruleset.handle_access(AccessNet::BindTcp)?;
        }
        ports = granted;
    }
    let ports =
        ports.iter().map(|&port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::ConnectTcp)));

    // A right on a directory reaches all beneath it, and tools list the directories above their own. So listing is
    // allowed everywhere, and the interceptor refuses it where it must.
    let list = [(PathBuf::from("/"), BitFlags::from(AccessFs::ReadDir))];
    let read = restrictions.view.as_ref().map_or_else(|| vec!["/".into()], readable).into_iter();
    let read = read.map(|path| (path, AccessFs::from_read(version)));
    let full = handled & !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock);
    let write = restrictions.writable.iter().map(|path| (path.into(), full));
    let rules = list.into_iter().chain(read).chain(write);
    let rules = rules.filter_map(|(path, access)| rule(&path, access, version));
    ruleset.create()?.add_rules(rules)?.add_rules(ports)?.restrict_self().map(drop)
}

/// Denies `hidden`, and as little else as Landlock can. Their parents can only be listed.
pub(super) fn hide(abi: Abi, hidden: &[OsString]) -> Result<(), RulesetError> {
    let version = ABI::from(i32::from(abi.0));
    let handled = AccessFs::from_all(version) & !(AccessFs::ResolveUnix | AccessFs::ReadDir);
    let allowed = all_but(Path::new("/"), hidden.iter().map(Path::new).collect());
    let rules = allowed.iter().filter_map(|path| rule(path, handled, version));
    strict_ruleset().handle_access(handled)?.create()?.add_rules(rules)?.restrict_self().map(drop)
}

fn strict_ruleset() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

type PathRule = Result<PathBeneath<File>, RulesetError>;

/// Grants nothing for a path that is gone, or for a link: its target is judged where it lies.
fn rule(path: &Path, access: BitFlags<AccessFs>, version: ABI) -> Option<PathRule> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let kind = file.metadata().ok()?.file_type();
    let access = if kind.is_dir() { access } else { access & AccessFs::from_file(version) };
    (!kind.is_symlink()).then(|| Ok(PathBeneath::new(file, access)))
}

/// The topmost paths that hold nothing hidden.
fn readable(view: &FsView) -> Vec<PathBuf> {
    let hidden_within = |top| {
        let hidden = view.rules_within(top).filter(|&(_, it)| it == fs_view::Access::Hidden);
        BTreeSet::from_iter(hidden.map(|(path, _)| path))
    };
    let mut everywhere = hidden_within(Path::new("/"));
    everywhere.insert(Path::new("/dev"));
    let opened = view.paths(fs_view::Access::Read);
    let opened = opened.filter(|path| view.access_around(path) == fs_view::Access::Hidden);
    let opened = opened.flat_map(|top| all_but(top, hidden_within(top)));
    all_but(Path::new("/"), everywhere).into_iter().chain(opened).collect()
}

/// Landlock only allows, so a path below `top` is hidden by allowing everything beside it and beside its parents.
fn all_but(top: &Path, hidden: BTreeSet<&Path>) -> Vec<PathBuf> {
    let parents = hidden.iter().flat_map(|path| path.ancestors().skip(1));
    let parents = BTreeSet::from_iter(parents.filter(|parent| parent.starts_with(top)));
    let mut allowed = vec![top.to_owned()];
    for parent in parents.iter().filter(|parent| !parent.ancestors().any(|it| hidden.contains(it)))
    {
        allowed.extend(fs::read_dir(parent).into_iter().flatten().flatten().map(|it| it.path()));
    }
    allowed.retain(|path| !hidden.contains(&**path) && !parents.contains(&**path));
    allowed
}
