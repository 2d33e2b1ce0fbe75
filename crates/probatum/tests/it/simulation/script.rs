//! What the simulated model does, and the traces that each of its calls must leave.
//!
//! To add a kind of work, write a method that pushes its steps, and list it in [`MOVES`].

use fastrand::Rng;
use probatum_testkit::{Answer, ReceivedRequest};
use serde_json::{Value, json};

use crate::accidents::{ACCIDENTS, LARGE_FILE, PROJECT};
use crate::world::{World, done, results_in};

const MOVES: [fn(&mut Script); 15] = [
    Script::create,
    Script::edit,
    Script::edit_many,
    Script::edit_many,
    Script::command,
    Script::command,
    Script::accident,
    Script::accident,
    Script::background_accident,
    Script::background_job,
    Script::interactive_job,
    Script::reading_command,
    Script::command_with_a_grant,
    Script::delegate,
    Script::question,
];

/// Stands for a job's id, which only the result of its start can tell.
const JOB: &str = "JOB";
/// Edits put their mark before this line, so one that is repeated leaves two.
const END: &str = "END";
/// One is named as a test is, so that the guard makes views too.
const SHARED: [&str; 3] = ["a.txt", "src/b_test.txt", "linked.txt"];

const SETUP: &str = "mkdir src; for f in a.txt src/b_test.txt linked.txt; do echo END > $f; done
    chmod 755 src/b_test.txt; ln linked.txt src/twin.txt";

/// It runs only in views, and the checker would find what it writes if that ever reached the project.
pub(super) const HIDDEN_CHECK: &str = "
runtime: {maxRepairs: 20}
checks: [{command: [sh, -c, 'test -f a.txt -a -f hidden/case && touch .probatum-view'], hidden: ['hidden/**']}]";

const DELEGATED_TASK: &str = "search the project";
/// Only a delegate calls this tool.
pub(super) const DELEGATES_TOOL: &str = "grep";

/// `None` unless the request is a delegate's.
pub(super) fn answer_a_delegate(request: &ReceivedRequest) -> Option<Answer> {
    request.user_texts().iter().find(|task| task.contains(DELEGATED_TASK))?;
    Some(match request.tool_results().len() {
        0..2 => Answer::call(DELEGATES_TOOL, json!({ "pattern": END })),
        _ => Answer::text("It is in three files."),
    })
}

/// The directory in which accidents happen, so that none takes a mark with it.
pub(super) const REPOSITORY: &str = "repository";

/// What a command does to `$d`, a directory of its own that holds `file` and `link`.
pub(super) const UPHEAVALS: [&str; 8] = [
    "chmod 755 $d/file",
    "sed -i s/old/new/ $d/file",
    "rm -r $d",
    "rm $d/file; mkdir $d/file; echo inner > $d/file/inner",
    "rm -r $d; echo flat > $d",
    "ln -sfn elsewhere $d/link",
    "mv $d $d-moved; ln -s $d-moved $d",
    "mkdir -p $d/x/y; chmod 700 $d/x; rm $d/link; echo plain > $d/link",
];

#[derive(Clone)]
pub(super) enum Effect {
    None,
    /// Adds the mark to each of `marked`, and removes each of `removed`.
    Edit {
        marked: Vec<String>,
        removed: Vec<String>,
    },
    /// Appends the mark to a file of that name before all else, and prints it last.
    Command {
        exit_code: u8,
    },
    /// Has the step's job append the mark to a file of that name.
    Input,
}

#[derive(Clone)]
pub(super) struct Step {
    pub tool: &'static str,
    arguments: Value,
    /// Unique to the step.
    pub mark: String,
    pub effect: Effect,
    /// The step that starts the job which this one is about.
    pub job: Option<usize>,
    /// The person says no, if asked.
    pub is_refused: bool,
    turn: usize,
}

#[derive(Clone)]
pub(super) struct Script {
    /// In the order of their calls.
    pub steps: Vec<Step>,
    pub flags: Vec<&'static str>,
    pub is_in_workflow: bool,
    pub has_hidden_check: bool,
    /// Shell commands that make the starting files.
    setup: String,
    /// The steps that start jobs which nothing has waited for yet.
    running: Vec<usize>,
    turn: usize,
    rng: Rng,
}

impl Script {
    fn new(seed: u64, flags: Vec<&'static str>) -> Self {
        let (setup, rng) = (SETUP.to_owned(), Rng::with_seed(seed));
        Self {
            steps: Vec::new(),
            is_in_workflow: false,
            has_hidden_check: false,
            flags,
            setup,
            running: Vec::new(),
            turn: 0,
            rng,
        }
    }

    /// One edit of several files, and one command.
    pub(super) fn short() -> Self {
        let mut script = Self::new(0, vec!["--permission", "full", "--no-check"]);
        let changes = ["a.txt", "linked.txt"].map(|path| script.insertion(path));
        let marked = ["a.txt", "linked.txt"].map(str::to_owned).into();
        let effect = Effect::Edit { marked, removed: Vec::new() };
        script.push("edit_project_files", json!({ "changes": changes }), effect);
        script.start("chmod 700 src", json!({}));
        script
    }

    /// One job that is fed, closed and waited for.
    pub(super) fn interactive() -> Self {
        let mut script = Self::new(0, vec!["--permission", "full", "--no-check"]);
        script.interactive_job();
        script.join_a_job();
        script
    }

    pub(super) fn two_readers() -> Self {
        let mut script = Self::new(0, vec!["--no-check"]);
        script.reading_command();
        script.reading_command();
        script
    }

    pub(super) fn seeded(seed: u64) -> Self {
        let mut script = Self::new(seed, vec!["--check", "test -f a.txt", "--permission"]);
        let mode = script.pick(&["full", "full", "assisted", "ask"]);
        script.flags.push(mode);
        for _ in 0..script.rng.usize(3..8) {
            let first = script.steps.len();
            script.pick(&MOVES)(&mut script);
            script.steps[first..]
                .iter_mut()
                .for_each(|step| step.is_refused = script.rng.u8(..6) == 0);
            match script.rng.u8(..8) {
                0 => script.push("run_checks", json!({}), Effect::None),
                1 => script.join_a_job(),
                2..6 => script.end_turn(),
                _ => {}
            }
        }
        while !script.running.is_empty() {
            script.join_a_job();
        }
        script
    }

    /// A workflow has no repair with which to run a killed check again.
    pub(super) fn for_a_workflow(mut self) -> Self {
        self.flags.splice(..2, ["--no-check"]);
        Self { is_in_workflow: true, ..self }
    }

    pub(super) fn with_a_hidden_check(mut self) -> Self {
        self.flags.drain(..2);
        self.setup += "\nmkdir hidden; touch hidden/case";
        Self { has_hidden_check: true, ..self }
    }

    pub(super) fn writes_a_large_file_in_the_background(&self) -> bool {
        let mut arguments = self.steps.iter().map(|step| &step.arguments);
        arguments.any(|it| it["wait_secs"] == 0 && it["command"].to_string().contains(".big"))
    }

    pub(super) fn lay_out(&self, world: &World) {
        world.shell(&self.setup);
    }

    /// Depends on the history alone, so a request that is sent again gets the same answer.
    pub(super) fn answer(&self, request: &ReceivedRequest) -> Answer {
        let turn = request.history().iter().filter(|said| said["role"] == "assistant").count();
        let results = results_in(request);
        let call = |step: &Step| {
            let job = step.job.and_then(|start| results.get(start)?["job_id"].as_str());
            let arguments = step.arguments.to_string().replace(JOB, job.unwrap_or("none"));
            (step.tool, serde_json::from_str(&arguments).unwrap())
        };
        let calls: Vec<_> = self.steps.iter().filter(|step| step.turn == turn).map(call).collect();
        if calls.is_empty() { done() } else { Answer::calls(calls) }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// The mark of the step that comes next.
    fn mark(&self) -> String {
        format!("mark-{}", self.steps.len() + 1)
    }

    fn push(&mut self, tool: &'static str, arguments: Value, effect: Effect) {
        let (mark, turn) = (self.mark(), self.turn);
        self.steps.push(Step { tool, arguments, mark, effect, job: None, is_refused: false, turn });
    }

    /// Each in a turn of its own: the job's id must be known, and no denial may hold the call back.
    fn push_for_job(&mut self, start: usize, tool: &'static str, arguments: Value, effect: Effect) {
        self.end_turn();
        self.push(tool, arguments, effect);
        self.steps.last_mut().unwrap().job = Some(start);
    }

    fn end_turn(&mut self) {
        self.turn = self.steps.last().map_or(0, |step| step.turn + 1);
    }

    /// A new directory among the starting files.
    fn playground(&mut self) -> String {
        let d = format!("dir-{}", self.steps.len());
        self.setup += &format!(
            "\nmkdir -m 750 {d}; echo old > {d}/file; chmod 640 {d}/file; ln -s file {d}/link"
        );
        d
    }

    fn insertion(&self, path: &str) -> Value {
        let edit = json!({ "old_text": END, "new_text": format!("{}\n{END}", self.mark()) });
        json!({ "kind": "edit", "path": path, "edits": [edit] })
    }

    fn create(&mut self) {
        let (mark, path) = (self.mark(), format!("new/{}/file", self.mark()));
        let arguments = json!({ "path": path, "content": mark });
        self.push("write", arguments, Effect::Edit { marked: vec![path], removed: Vec::new() });
    }

    fn edit(&mut self) {
        let path = self.pick(&SHARED);
        let mut arguments = self.insertion(path)["edits"][0].take();
        arguments["path"] = path.into();
        let effect = Effect::Edit { marked: vec![path.to_owned()], removed: Vec::new() };
        self.push("edit", arguments, effect);
    }

    fn edit_many(&mut self) {
        let old = format!("{}/file", self.playground());
        self.push("read", json!({ "path": old }), Effect::None);
        let new = format!("new/{}/file", self.mark());
        let mut marked = self.rng.choose_multiple(SHARED.map(str::to_owned), 2);
        let mut changes: Vec<_> = marked.iter().map(|path| self.insertion(path)).collect();
        changes.push(json!({ "kind": "create", "path": new, "content": self.mark() }));
        changes.push(match self.rng.bool() {
            true => json!({ "kind": "delete", "path": old }),
            false => json!({ "kind": "rename", "path": old, "to": format!("moved/{old}") }),
        });
        marked.push(new);
        let effect = Effect::Edit { marked, removed: vec![old] };
        self.push("edit_project_files", json!({ "changes": changes }), effect);
    }

    fn start(&mut self, work: &str, mut arguments: Value) {
        let (mark, exit_code) = (self.mark(), self.pick(&[0, 0, 3]));
        arguments["command"] =
            format!("echo {mark} >> {mark}; {work}; echo {mark}; exit {exit_code}").into();
        self.push("bash", arguments, Effect::Command { exit_code });
    }

    fn upheaval(&mut self) -> String {
        self.pick(&UPHEAVALS).replace("$d", &self.playground())
    }

    fn command(&mut self) {
        let work = self.upheaval();
        self.start(&work, json!({}));
    }

    /// The checker would find its file, if the sandbox let it write.
    fn reading_command(&mut self) {
        let command = format!("cat a.txt; touch .probatum-{}", self.mark());
        self.push("bash", json!({ "command": command, "read_only": true }), Effect::None);
    }

    fn command_with_a_grant(&mut self) {
        self.setup += "\nmkdir -p ~/granted";
        self.start("touch ~/granted/file", json!({ "needs": { "writable": ["~/granted"] } }));
    }

    fn delegate(&mut self) {
        self.push(
            "delegate",
            json!({ "task": format!("{DELEGATED_TASK} for {}", self.mark()) }),
            Effect::None,
        );
    }

    /// In a turn of its own, since the answer takes the place of the turn's later calls.
    fn question(&mut self) {
        self.end_turn();
        self.push("ask", json!({ "question": format!("What of {}?", self.mark()) }), Effect::None);
        self.end_turn();
    }

    /// One of those that ignored files, large ones and git can have.
    fn accident_in_repository(&mut self) -> String {
        if !self.setup.contains(REPOSITORY) {
            self.setup +=
                &format!("\nmkdir {REPOSITORY}; (cd {REPOSITORY}; {PROJECT} {LARGE_FILE})");
        }
        format!("(cd {REPOSITORY}; {}) > /dev/null 2>&1", self.pick(&ACCIDENTS))
    }

    fn accident(&mut self) {
        let work = [self.accident_in_repository(), self.accident_in_repository()].join("; ");
        self.start(&work, json!({}));
    }

    fn background_accident(&mut self) {
        let work = format!("sleep 0.{:02}; {}", self.rng.u8(..20), self.accident_in_repository());
        self.running.push(self.steps.len());
        self.start(&work, json!({ "wait_secs": 0 }));
    }

    fn background_job(&mut self) {
        let work = format!("sleep 0.{:02}; {}", self.rng.u8(..20), self.upheaval());
        self.running.push(self.steps.len());
        self.start(&work, json!({ "wait_secs": 0 }));
    }

    fn interactive_job(&mut self) {
        let start = self.steps.len();
        self.running.push(start);
        let work = "while read -r mark; do echo $mark >> $mark; done";
        self.start(work, json!({ "wait_secs": 0, "interactive": true }));
        let input = json!({ "job_id": JOB, "data": self.mark() + "\n" });
        self.push_for_job(start, "job_input", input, Effect::Input);
    }

    fn join_a_job(&mut self) {
        let Some(start) = self.running.pop() else { return };
        if self.steps[start].arguments["interactive"] == true {
            let close = json!({ "job_id": JOB, "close": true });
            self.push_for_job(start, "job_input", close, Effect::None);
        }
        self.push_for_job(start, "job_wait", json!({ "job_ids": [JOB] }), Effect::None);
    }
}
