//! What commands can read outside the project, for the file tools that may read the same.

use std::path::{Path, PathBuf};

use probatum_core::Backend;

use crate::{Confinement, Sandbox};

/// A command sees its own processes and devices there, and a file tool would see the runtime's.
const NOT_FILES: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];
const TMP: &str = "/tmp";

impl Sandbox {
    /// Where a path that a command has printed, or would take, lies on this machine.
    pub fn locate_for_commands(&self, confinement: &Confinement, path: &Path) -> PathBuf {
        let (host, Confinement { project, temp, .. }) = (self.host(), confinement);
        let below = |names: [&str; 2]| names.into_iter().find_map(|it| path.strip_prefix(it).ok());
        let in_temp = below(["$TMPDIR", "${TMPDIR}"]).map(|below| temp.join(below));
        let in_home = || Some(host.home.as_ref()?.join(below(["~", "$HOME"])?));
        let is_literal = path.is_relative() && project.join(path).exists();
        let path = in_temp.or_else(in_home).filter(|_| !is_literal).unwrap_or(path.to_owned());
        if self.isolation().backend != Backend::Bubblewrap
            || path.is_relative()
            || path.starts_with(project)
        {
            return path;
        }
        let cached = confinement.packages.as_ref().and_then(|it| it.locate(host, project, &path));
        let in_own_tmp = || Some(temp.join(path.strip_prefix(TMP).ok()?)).filter(|it| it.exists());
        cached.or_else(in_own_tmp).unwrap_or(path)
    }

    /// Returns a test of whether commands can read a real path outside the project.
    pub fn outside_reads(&self, confinement: &Confinement) -> impl Fn(&Path) -> bool + use<> {
        let (view, own) = (self.view_of(confinement), confinement.clone());
        let is_host_tmp = {
            let Confinement { project, temp, grants, .. } = own.clone();
            let checkout = project.ancestors().find(|above| above.join(".git").exists());
            let around = self.host().home.iter().cloned().chain(checkout.map(Path::to_owned));
            let shown = Vec::from_iter(
                [temp]
                    .into_iter()
                    .chain(around.filter(|it| !Path::new(TMP).starts_with(it)))
                    .chain(grants.readable)
                    .chain(grants.writable),
            );
            move |path: &Path| path.starts_with(TMP) && !shown.iter().any(|it| path.starts_with(it))
        };
        move |path| {
            let is_cached = || own.packages.as_ref().is_some_and(|cache| cache.holds(path));
            view.as_ref().is_some_and(|shows| {
                shows(path)
                    && !NOT_FILES.iter().any(|it| path.starts_with(it))
                    && !is_host_tmp(path)
                    || is_cached()
            })
        }
    }

    #[cfg(unix)]
    fn view_of(&self, confinement: &Confinement) -> Option<impl Fn(&Path) -> bool + use<>> {
        use crate::fs_view::{Access, FsView};

        let has_sandbox = self.isolation().backend != Backend::None;
        let view =
            has_sandbox.then(|| FsView::new(self.host(), confinement, "/dev".as_ref()))?.ok()?;
        Some(move |path: &Path| view.access(path) != Access::Hidden)
    }

    #[cfg(windows)]
    fn view_of(&self, _: &Confinement) -> Option<fn(&Path) -> bool> {
        None
    }
}
