//! The simulated provider.

use std::fs;
use std::path::Path;

use probatum_core::{Price, ProviderSettings};
use probatum_model::{Model, ModelError, SetupError, connect, scripted};

use crate::support::{Chat, calls};

const SCRIPT: &str = r#"turns:
  - text: I will look.
    calls:
      - {tool: write, arguments: {path: a, content: no}}
      - {tool: ls}
      - {tool: read, arguments: "{not json"}
  - text: |
      Done, café.
    usage: {input_tokens: 1000000, output_tokens: 500000}
"#;

fn open(path: &Path, price: Option<Price>) -> Result<Box<dyn Model>, SetupError> {
    let model = Some(path.to_str().unwrap().into());
    connect(
        &ProviderSettings { id: "scripted".into(), model, price, ..ProviderSettings::default() },
        &|_| None,
    )
}

fn saved(bytes: impl AsRef<[u8]>, price: Option<Price>) -> Result<Box<dyn Model>, SetupError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    open(file.path(), price)
}

#[test]
fn the_history_decides_the_turn() {
    let mut chat = Chat::new(scripted(SCRIPT).unwrap());
    assert!(chat.model.info().simulated);
    let reply = chat.step().unwrap();
    assert_eq!(calls(&reply), [r#"write {"path":"a","content":"no"}"#, "ls {}", "read {not json"]);
    assert_eq!(chat.text, "I will look.");

    let mut resumed = Chat { messages: chat.messages, ..Chat::new(scripted(SCRIPT).unwrap()) };
    let reply = resumed.step().unwrap();
    assert_eq!((reply.turn.text().as_str(), reply.cost_usd), ("Done, café.\n", Some(0.0)));
    assert!(
        matches!(resumed.step(), Err(ModelError::Rejected { message }) if message.contains("no turn 3"))
    );
}

#[test]
fn a_script_reads_the_same_however_it_was_saved() {
    let play = |bytes: &[u8]| {
        let mut chat = Chat::new(
            saved(bytes, Some(Price { input: 1.0, output: 4.0, ..Price::default() })).unwrap(),
        );
        [(); 2].map(|()| chat.step().unwrap())
    };
    let expected = play(SCRIPT.as_bytes());
    assert_eq!(expected.each_ref().map(|reply| reply.cost_usd), [Some(0.0), Some(3.0)]);
    let windows = format!("\u{feff}{}\r\n", SCRIPT.replace('\n', "\r\n"));
    assert_eq!(play(windows.as_bytes()), expected);
    assert_eq!(play(&Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes))), expected);
    assert!(scripted(r#"{"turns": [{"text": null, "calls": [{"tool": "ls"}]}]}"#).is_ok());
}

#[test]
fn a_bad_script_names_its_fault() {
    let directory = tempfile::tempdir().unwrap();
    for (result, expected) in [
        (saved("turns:\n  - txt: hi\n", None), "txt"),
        (saved("turns:\n  - txt: hi\n", None), "line 2"),
        (saved("turns: [{text: a, usage: {input: 1}}]", None), "input_tokens"),
        (saved("turns: [{text: a}, {}]", None), "turn 2 is empty"),
        (saved("turns: []", None), "no turns"),
        (saved("", None), "write it like `turns:"),
        (saved("#".repeat(5 << 20), None), "larger than 4 MiB"),
        (open(directory.path(), None), "not a regular file"),
        (open(&directory.path().join("absent.yaml"), None), "absent.yaml"),
    ] {
        let message = result.err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
