//! The one test with a real model. `scripts/real-model.sh DIR` prepares it.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use crate::world::*;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// The model may well fail the repair. What must hold is that its calls are made, and that the run ends honestly.
#[test]
#[ignore = "needs llama-server and a model: set PROBATUM_REAL_MODEL to the directory that scripts/real-model.sh prepared"]
fn a_small_real_model_makes_calls_and_the_run_ends_honestly() {
    let directory = PathBuf::from(
        std::env::var_os("PROBATUM_REAL_MODEL").expect("PROBATUM_REAL_MODEL is not set"),
    );
    let test = "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";
    let world =
        World::with(&[("calc.py", "def add(a, b):\n    return a - b\n"), ("test_calc.py", test)]);
    let world =
        world.configured("options: {temperature: 0}\nruntime: {maxRepairs: 1, maxTurns: 4}\nagents: {main: {tools: [{id: read}, {id: edit}]}}");

    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = world.program(directory.join("bin/llama-server"));
    command.arg("-m").arg(directory.join("model.gguf")).args([
        "--host",
        "127.0.0.1",
        "--port",
        &port,
    ]);
    command.arg("--chat-template-file").arg(directory.join("template.jinja"));
    command.args(["--jinja", "-c", "8192", "-np", "1", "-n", "128", "--offline", "--no-webui"]);
    let mut server = Server(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(log.any(|line| line.contains("listening on")));
    std::thread::spawn(move || log.count());

    let url = format!("http://127.0.0.1:{port}/v1");
    let said = world.probatum(&[
        "run",
        "Read calc.py with the read tool. Its add subtracts: fix that with the edit tool.",
        "--permission",
        "full",
        "--json",
        "--model",
        "llamacpp/smol",
        "--base-url",
        &url,
        "--check",
        "python3 -m unittest",
    ]);
    let events = said.json_lines();
    let result = events.last().unwrap_or_else(|| panic!("{said:?}"));
    println!("{}{result:#}", world.probatum(&["show", "last"]).out);
    assert!(
        events.iter().any(|event| event["type"] == "call_requested" && event["caller"] == "model")
    );
    assert_lacks(&result["text"], "<tool_call>");
    assert!(
        result["usage"]["input_tokens"].as_u64() > Some(100)
            && result["usage"]["output_tokens"].as_u64() > Some(0)
    );
    let is_mended =
        world.program("python3").args(["-m", "unittest"]).output().unwrap().status.success();
    assert!(is_mended || said.code != 0 && result["verdict"] != "proven");
    assert_eq!(result["simulated"], false);
}
