//! The child process that runs a cell. It has QuickJS, and its line to the parent.

use std::io::{self, Write};

use probatum_exec::ComputeProcess;
use rquickjs::context::EvalOptions;
use rquickjs::{Context, Ctx, Function, Object, Persistent, Runtime};

use super::messages::{EngineMessage, ScriptToRun};
use crate::shared::json_lines;

pub(crate) const ROLE: &str = "--internal-script";
pub(super) const PROCESSOR_SECS: u64 = 5;
pub(super) const MEMORY_MIB: usize = 64;
const STACK_BYTES: usize = 4 << 20;
const PRELUDE: &str = include_str!("prelude.js");

pub(crate) fn serve() -> io::Result<()> {
    ComputeProcess::enter(PROCESSOR_SECS)?;
    json_lines::send(io::stdout(), &EngineMessage::Ready)?;
    let script = json_lines::receive(io::stdin().lock())?;
    // A script's own errors are told by the prelude, which fails only when it has no room to do so.
    run(script).or_else(|_| json_lines::send(io::stdout(), &EngineMessage::OutOfMemory))
}

fn run(script: ScriptToRun) -> rquickjs::Result<()> {
    // The process ends with the cell, so the engine is not worth taking apart.
    let runtime = Box::leak(Box::new(Runtime::new()?));
    runtime.set_memory_limit(MEMORY_MIB << 20);
    runtime.set_max_stack_size(STACK_BYTES);
    let context = Context::full(runtime)?;
    let hooks = context.with(|ctx| {
        let say = Function::new(ctx.clone(), |line: String| Ok::<_, rquickjs::Error>(say(&line)?))?;
        let hear = Function::new(ctx.clone(), || Ok::<_, rquickjs::Error>(hear()?))?;
        let hooks: Object = ctx.eval::<Function, _>(PRELUDE)?.call((say, hear, script.tools))?;
        Ok::<_, rquickjs::Error>(Persistent::save(&ctx, hooks))
    })?;
    let tracker = hooks.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(
        move |ctx, promise, reason, is_handled| {
            let note = hook(&ctx, &tracker, "noteRejection");
            note.and_then(|note| note.call::<_, ()>((promise, reason, is_handled))).ok();
        },
    )));
    context.with(|ctx| {
        let ran = compile(&ctx, &script.source).and_then(|cell| {
            hook(&ctx, &hooks, "start")?.call::<_, ()>((cell,))?;
            ctx.drain_jobs().map_err(|_| rquickjs::Error::Allocation)?;
            hook(&ctx, &hooks, "conclude")?.call(())
        });
        match ran {
            Err(rquickjs::Error::Exception) => {
                let error = ctx.catch();
                hook(&ctx, &hooks, "fail")?.call((error,))
            }
            ran => ran,
        }
    })
}

/// The source starts on the wrapper's own line, so that errors name its lines as they are.
fn compile<'js>(ctx: &Ctx<'js>, source: &str) -> rquickjs::Result<rquickjs::Value<'js>> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some("cell".to_owned()));
    ctx.eval_with_options(format!("(async () => {{{source}\n}})"), options)
}

fn hook<'js>(
    ctx: &Ctx<'js>,
    hooks: &Persistent<Object<'static>>,
    name: &str,
) -> rquickjs::Result<Function<'js>> {
    hooks.clone().restore(ctx)?.get(name)
}

fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

fn hear() -> io::Result<String> {
    json_lines::receive_line(io::stdin().lock())
}
