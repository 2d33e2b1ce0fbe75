//! Spreads the reading of many files over the processors. A small project never starts a thread.

use std::sync::LazyLock;
use std::thread;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Each thread may hold a whole file in memory.
const MOST_THREADS: usize = 8;
/// A walk recurses, and a thread that waits takes up other work on top of its own.
const STACK_BYTES: usize = 32 << 20;

static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let threads = thread::available_parallelism().ok()?.get().min(MOST_THREADS);
    ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build().ok()
});

/// Within `work`, [`map`] is parallel.
pub(crate) fn spread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match &*POOL {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// Does `aside` as [`spread`] would, while this thread does `here`.
pub(crate) fn beside<A: Send, B>(
    aside: impl FnOnce() -> A + Send,
    here: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let aside = scope.spawn(|| spread(aside));
        let here = here();
        (aside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), here)
    })
}

/// The results keep their order. Each stretch of items shares what `prepare` makes.
pub(crate) fn map<T: Send, S, R: Send>(
    items: Vec<T>,
    prepare: impl Fn() -> S + Send + Sync,
    each: impl Fn(&mut S, T) -> R + Send + Sync,
) -> Vec<R> {
    if rayon::current_thread_index().is_some() {
        items.into_par_iter().map_init(prepare, each).collect()
    } else {
        let mut shared = prepare();
        items.into_iter().map(|item| each(&mut shared, item)).collect()
    }
}
