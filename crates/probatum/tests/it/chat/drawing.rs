//! What reaches the screen, and the scrollback.

use probatum_testkit::Answer;
use vt100::Color;

use super::screen::Chat;
use crate::world::*;

const MARKDOWN: &str = "# Title
Some **bold** and `code`, with [a link](http://example.com).

- one
  1. nested

| name | n |
|---|--:|
| 日本 | 10 |

```py
x = 1  # **kept**
```";

fn cell_at(chat: &Chat, text: &str) -> vt100::Cell {
    let screen = chat.emulator.screen();
    let (row, column) = (0..)
        .zip(screen.rows(0, screen.size().1.get()))
        .find_map(|(row, shown)| Some((row, shown.split_once(text)?.0.chars().count())))
        .unwrap();
    screen.cell(row, column.try_into().unwrap()).unwrap().clone()
}

#[test]
fn markdown_and_diffs_are_painted_with_the_terminals_own_colours() {
    let world = World::with(&[("f", "old\r\n")]);
    let server = serve([edit("f", "old", "new"), Answer::text(MARKDOWN)]);
    let mut chat = Chat::start(&world.chat_command(&server, FULL), 50, 80);
    assert_has(
        chat.ask("go"),
        "  Title\n\n  Some bold and code, with a link (http://example.com).\n\n  • one\n    1. nested\n\n  \
         name   n\n  ────  ──\n  日本  10\n\n  ```py\n  x = 1  # **kept**\n  ```",
    );
    assert!(cell_at(&chat, "bold").bold() && !cell_at(&chat, "Some").bold());
    let colours = ["-old", "+new", "code,", "Some"].map(|text| cell_at(&chat, text).fgcolor());
    assert_eq!(colours, [Color::Idx(1), Color::Idx(2), Color::Idx(6), Color::Default]);
    chat.exit();
}

#[test]
fn no_color_leaves_out_every_style() {
    let (world, server) = (World::new().var("NO_COLOR", "1"), serve([Answer::text(MARKDOWN)]));
    let mut chat = world.chat(&server, &[]);
    assert_has(chat.ask("go"), "Some bold and `code`");
    let output = chat.exit();
    let mut finals =
        output.split('\x1b').skip(1).flat_map(|code| code.chars().find(char::is_ascii_alphabetic));
    assert!(finals.all(|last| last != 'm'));
}

#[test]
fn no_text_of_a_model_a_file_or_a_command_steers_the_terminal() {
    const STEER: &str = "\x1b]0;title\x07\u{9b}2J\u{202e}";
    let name = format!("n{STEER}");
    let world = World::with(&[(&name, STEER)]);
    let said = format!(
        "✓ Succeeded, proven {STEER} &#27;]0;title&#7; [l](<u&#27;]0;title>) `{STEER}`\n\n```{STEER}\n{STEER}\n```"
    );
    let answers = [read(&name), bash("cat n*"), write(&name, "x"), Answer::text(said)];
    let server = serve(answers);
    let mut chat = world.chat(&server, FULL);
    assert_has(chat.ask("go"), "\n  ✓ Succeeded, proven \\u{1b}]0;title");
    chat.ask("/diff");
    chat.ask("/checkpoints");
    chat.press("\x0f\x0f\x0f@n");
    chat.expect("▸ @n\\u{1b}");
    chat.press("\t\x15");
    let output = chat.exit();
    ["\x1b]", "\x07", "\u{9b}", "\u{202e}"].iter().for_each(|code| assert_lacks(&output, code));
}

#[test]
fn a_call_is_folded_until_it_is_asked_for() {
    let (world, server) = (World::new(), serve([bash("seq 101 130"), done()]));
    let mut chat = world.chat(&server, FULL);
    let shown = chat.ask("go");
    assert_has(&shown, "✓ bash seq 101 130\n  └ 130 · 30 lines, Ctrl-O unfolds");
    assert_lacks(shown, "115");
    chat.press("\x0f");
    chat.expect("│ 114\n  │ 115");
    chat.exit();
}

#[test]
fn all_of_a_long_reply_stays_in_the_scrollback_once() {
    let lines: String = (0..100).map(|number| format!("  line {number}\n")).collect();
    let reply = format!("```\n{}```\n\n{}", lines.replace("  ", ""), "語".repeat(300));
    let (world, server) = (World::new(), serve([Answer::text(reply).in_packets(7)]));
    let mut chat = Chat::start(&world.chat_command(&server, &[]), 8, 61);
    chat.ask("go");
    let text = chat.text();
    assert_has(&text, &format!("  ```\n{lines}  ```\n\n  {}\n  語", "語".repeat(29)));
    let counts = ["Probatum", "line 50", "語", "context"].map(|part| text.matches(part).count());
    assert_eq!(counts, [1, 1, 300, 1]);
    chat.exit();
}

#[test]
fn a_long_command_is_shown_whole_with_its_margin_on_every_row() {
    let command = format!("echo {} {}", "a b".repeat(40), "x".repeat(200));
    let (world, server) = (World::new(), serve([bash(&command)]));
    let mut chat = Chat::start(&world.chat_command(&server, &[]), 24, 60);
    let shown = chat.ask("go");
    let quoted: String = shown.lines().filter_map(|row| row.strip_prefix("  │ ")).collect();
    assert_eq!(quoted.replace(' ', ""), command.replace(' ', ""));
    chat.exit();
}

#[test]
fn the_draft_follows_a_resize_and_the_cursor_a_wide_character() {
    let (world, server) = (World::new(), serve([]));
    let mut chat = world.chat(&server, &[]);
    let words = "日本語 ".repeat(10) + "end";
    chat.press(&words);
    chat.expect_draft(&format!("› {words}"));
    assert_eq!(chat.emulator.screen().cursor_position().1, 75);
    chat.press("\x01");
    chat.wait("the start", |chat| chat.emulator.screen().cursor_position().1 == 2);
    chat.resize(24, 45);
    chat.expect("\n  日本語 日本語 日本語 日本語 end");
    chat.resize(3, 4);
    chat.resize(24, 160);
    chat.press("\x05");
    chat.expect_draft(&format!("› {words}"));
    chat.press("\x15");
    chat.exit();
}
