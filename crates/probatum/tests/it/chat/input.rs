//! Writing a message.

use image::RgbImage;

use crate::world::*;

#[test]
fn lines_pastes_and_edits_arrive_exactly() {
    let (world, server) = (World::new(), serve(vec![done(); 3]));
    let mut chat = world.chat(&server, &[]);
    chat.press("one\\\r");
    chat.wait("a second line", |chat| chat.text().contains("› one\n"));
    chat.ask("two\x1b\rthree\nfour");
    chat.press("\x1b[200~/exit it\r\n\tpasted\x1b[2J\r\x1b[201~end");
    chat.expect("pasted\\u{1b}[2J");
    chat.press("\x01\x0b\x7f\x1b[A\x01 \r");
    chat.expect_draft("›");
    chat.rest();
    chat.ask("e\u{301}👩‍👩‍👧\x7f日本 wrong\x17\x1b[D\x1b[Dx\x01/etc/a \x05!");
    chat.exit();
    assert_eq!(
        server.requests()[2].user_texts(),
        ["one\ntwo\nthree\nfour", " /exit it\n\tpasted\x1b[2J", "/etc/a e\u{301}日x本 !"]
    );
}

#[test]
fn history_reaches_into_earlier_runs_and_keeps_the_draft() {
    let (world, server) = (World::new(), serve([done(), done()]));
    world.against(&server, &[]);
    let mut chat = world.chat(&server, &[]);
    chat.ask("newer");
    chat.press("draft");
    for (key, row) in [('A', "newer"), ('A', "do the task"), ('B', "newer"), ('B', "draft")] {
        chat.press(&format!("\x1b[{key}"));
        chat.expect_draft(&format!("› {row}"));
    }
    chat.press("\x15");
    chat.exit();
}

#[test]
fn a_mistyped_command_is_not_sent_and_half_a_one_is_completed() {
    let (world, server) = (World::new(), serve([]));
    let mut chat = world.chat(&server, &[]);
    chat.press("/undoo\r");
    chat.expect("there is no command /undoo");
    chat.press("\x15/che\x1b[B");
    chat.expect("▸ /check ");
    chat.press("\x1b[A\t");
    chat.expect_draft("› /checkpoints");
    chat.press("\x15");
    chat.exit();
    assert!(server.requests().is_empty());
}

#[test]
fn mentions_send_files_listings_and_images_along() {
    let files = [("src/main.py", "print(1)\n"), ("my notes", &*format!("key {KEY}\n"))];
    let (world, server) = (World::with(&files).var("SOME_TOKEN", KEY), serve([done(), done()]));
    world.write("long", "line\n".repeat(3000));
    RgbImage::new(4, 4).save(world.path("dot.png")).unwrap();
    let mut chat = world.chat(&server, &[]);
    chat.press("see @s\tM\t");
    chat.expect_draft("› see @src/main.py");
    let shown = chat.ask("and @\"my notes\", @src/, @long, @override, me@src or @dot.png.");
    assert_has(shown, "with src/main.py, my notes, src, long, dot.png");
    chat.ask("again @dot.png");
    chat.exit();
    let requests = server.requests();
    let sent = requests[0].user_texts().concat();
    for part in ["\"src/main.py\">\nprint(1)\n", "\"src\">\nmain.py\n", "read on at line 2001"] {
        assert_has(&sent, part);
    }
    assert_lacks(sent, KEY);
    assert_eq!([requests[0].images().len(), requests[1].images().len()], [1, 2]);
}

#[test]
fn a_mention_that_cannot_be_sent_says_why_and_keeps_the_draft() {
    let world = World::with(&[(".env", "hush"), ("../outside", "hush"), ("blob", "a\0b")])
        .configured("permissions: {deny: ['read(.env)']}");
    world.shell("mkfifo pipe; ln -s .env link");
    let server = serve([]);
    let mut chat = world.chat(&server, FULL);
    let refusals = [
        (".env", "do not let the model read .env"),
        ("../outside", "do not let the model read /"),
        ("link", "do not let the model read .env"),
        ("pipe", "not a regular file"),
        ("blob", "neither text nor an image"),
    ];
    for (name, cause) in refusals {
        chat.press(&format!("see @{name} now\r"));
        chat.expect(cause);
        assert_eq!(chat.draft(), format!("› see @{name} now"));
        chat.press("\x15");
        chat.expect_draft("›");
    }
    chat.exit();
    assert!(server.requests().is_empty());
}
