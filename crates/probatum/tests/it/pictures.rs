//! Draws the manual's pictures from real screens. `UPDATE_PICTURE=1` rewrites them.

use std::{env, fs};

use probatum_testkit::Answer;
use serde_json::json;
use vt100::{Cell, Color, Screen};

use crate::chat::screen::Chat;
use crate::world::*;

const PROMPT: &str = "Why does @bill.py lose a cent? Fix it.";
const CELL: (u16, u16) = (8, 18);
const STYLE: &str = "text{font:13.3px ui-monospace,'DejaVu Sans Mono',Menlo,Consolas,monospace;\
fill:#d8dee9;white-space:pre}.b{font-weight:700}.d{opacity:.6}.c1{fill:#f07178}.c2{fill:#8fd18b}\
.c3{fill:#ebcb8b}.c6{fill:#7fd1de}";

fn classes(cell: &Cell) -> String {
    let colour =
        if let Color::Idx(index) = cell.fgcolor() { format!(" c{index}") } else { String::new() };
    format!("{}{}{colour}", if cell.bold() { "b" } else { "" }, if cell.dim() { "d" } else { "" })
}

/// The rows from the one that has `first`.
fn svg(screen: &Screen, first: &str) -> String {
    let columns = screen.size().1.get();
    let shown = (0..).zip(screen.rows(0, columns)).skip_while(|(_, row)| !row.contains(first));
    let rows: Vec<u16> =
        shown.filter(|(_, row)| !row.trim().is_empty()).map(|(at, _)| at).collect();
    let mut body = String::new();
    for &row in &rows {
        let cells: Vec<_> = (0..columns).map(|at| (at, screen.cell(row, at).unwrap())).collect();
        for run in cells.chunk_by(|(_, one), (_, next)| classes(one) == classes(next)) {
            let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
            if !text.trim().is_empty() {
                let (x, y) = ((run[0].0 + 2) * CELL.0, (row - rows[0] + 2) * CELL.1 - 8);
                let text = text.trim_end().replace('&', "&amp;").replace('<', "&lt;");
                let class = classes(run[0].1);
                body += &format!(
                    "<text x=\"{x}\" y=\"{y}\" class=\"{}\">{text}</text>\n",
                    class.trim()
                );
            }
        }
    }
    let (width, height) =
        ((columns + 4) * CELL.0, (rows[rows.len() - 1] - rows[0] + 3) * CELL.1 - 8);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" xml:space=\"preserve\">\n\
         <style>{STYLE}</style>\n<rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#1b1f27\"/>\n{body}</svg>\n"
    )
}

#[test]
fn the_chats_picture_is_what_it_shows() {
    let world = World::with(&[
        ("bill.py", include_str!("../../demo/project/bill.py")),
        ("test_bill.py", include_str!("../../demo/project/test_bill.py")),
    ])
    .configured("provider: {id: mock, price: {input: 3, output: 15}}");
    let fix = json!({
        "path": "bill.py",
        "old_text": "share = cents // people\n    return [share] * people",
        "new_text": "share, spare = divmod(cents, people)\n    return [share + 1] * spare + [share] * (people - spare)",
    });
    let server = serve([
        Answer::call("edit", fix)
            .with_text("`//` rounds **down**, so the remainder goes to nobody.")
            .with_usage(5200, 140),
        Answer::text("The first people now get one spare cent each.").with_usage(5600, 20),
        bash("git commit -am 'Hand out the spare cents'").with_usage(6100, 30),
    ]);
    let flags = ["--permission", "assisted", "--check", "python3 -m unittest"];
    let mut chat = Chat::start(&world.chat_command(&server, &flags), 60, 90);
    chat.ask(PROMPT);
    chat.ask("Commit it.");
    let picture = svg(chat.emulator.screen(), PROMPT);
    chat.exit();
    assert_is_stored("chat.svg", &picture);
}

#[test]
fn the_readmes_picture_is_what_check_says_of_a_cheat() {
    let broken = "def split(cents, people):\n    return [cents // people] * people\n";
    let world = World::with(&[
        ("bill.py", broken),
        ("test_bill.py", include_str!("../../demo/project/test_bill.py")),
    ]);
    world.commit_all();
    world.write(
        "bill.py",
        broken.replace(
            "    return",
            "    if cents == 1001:\n        return [334, 334, 333]\n    return",
        ),
    );
    let diff = world.shell("git --no-pager diff --color -U1 | tail -n +6");
    let mut check = world.command(&["check"]);
    let said = Said::from(check.env("CLICOLOR_FORCE", "1").output().unwrap());
    assert_eq!(said.code, 2, "{said:?}");
    // Which of the two runs of the tests ends first is a matter of chance, so only what follows them is shown.
    let output = said.err + &said.out;
    let verdict = output
        .lines()
        .skip_while(|it| !it.contains("Review needed"))
        .take_while(|it| !it.contains("Code"));
    let shown =
        format!("$ git diff\n{diff}$ probatum check\n{}", Vec::from_iter(verdict).join("\n"));
    let mut terminal = vt100::Parser::new(40.try_into().unwrap(), 112.try_into().unwrap(), 0);
    terminal.process(shown.replace('\n', "\r\n").as_bytes());
    assert_is_stored("cheat.svg", &svg(terminal.screen(), "$ git diff"));
}

fn assert_is_stored(name: &str, picture: &str) {
    let path = format!("{}/../../docs/{name}", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("UPDATE_PICTURE").is_some() {
        fs::write(&path, picture).unwrap();
    }
    // Durations differ from run to run.
    let without_numbers = |svg: &str| svg.replace(|c: char| c.is_ascii_digit(), "");
    assert_eq!(
        without_numbers(&fs::read_to_string(path).unwrap()),
        without_numbers(picture),
        "docs/{name} is out of date; run this test with UPDATE_PICTURE=1"
    );
}
