//! Files in other encodings, with other line ends, and with odd names.

use probatum_testkit::Answer;
use serde_json::{Value, json};

use crate::world::*;

fn call_in(encoding: &str, tool: &str, mut arguments: Value) -> Answer {
    arguments["encoding"] = encoding.into();
    Answer::call(tool, arguments)
}

#[test]
fn a_file_that_is_not_utf8_is_edited_only_with_its_encoding_named() {
    // 单价 becomes 总价 in GBK. In Shift-JIS, the second byte of 表 is a backslash.
    let cases: [(_, &[u8], _, &[u8]); 2] = [
        (
            "gbk",
            b"# \xb5\xa5\xbc\xdb\ntotal\n",
            ["单价", "total", "总价"],
            b"# \xb5\xa5\xbc\xdb\n\xd7\xdc\xbc\xdb\n",
        ),
        ("shift_jis", b"\x95\x5c a\\b\n", ["表", "\\", "/"], b"\x95\x5c a/b\n"),
    ];
    for (encoding, before, [word, old, new], after) in cases {
        let world = World::new();
        world.write("f", before);
        let change = json!({ "path": "f", "old_text": old, "new_text": new, "replace_all": true });
        let [seen, refused, _] = world.call([
            read("f"),
            Answer::call("edit", change.clone()),
            call_in("utf-8", "edit", change.clone()),
        ]);
        assert_has(&seen["note"], "not UTF-8");
        assert_has(&refused["message"], "encoding");
        assert_eq!(world.bytes("f"), before);

        let [seen, found, _] = world.call([
            call_in(encoding, "read", json!({ "path": "f" })),
            call_in(encoding, "grep", json!({ "pattern": word })),
            call_in(encoding, "edit", change),
        ]);
        assert_has(&seen["content"], word);
        assert_has(found, word);
        assert_eq!(world.bytes("f"), after);
    }
}

#[test]
fn a_character_that_the_encoding_lacks_is_refused() {
    let world = World::new();
    let in_latin =
        |content| call_in("latin-1", "write", json!({ "path": "f", "content": content }));
    let [refused, _] = world.call([in_latin("总"), in_latin("é")]);
    assert_has(&refused["message"], "lacks");
    assert_eq!(world.bytes("f"), b"\xe9");
}

#[test]
fn write_keeps_the_mark_the_line_ends_and_utf16() {
    let cases: [(&[u8], &[u8]); 4] = [
        (b"\xef\xbb\xbfold\n", b"\xef\xbb\xbfa\nb\n"),
        (b"old\r\nold\r\n", b"a\r\nb\r\n"),
        (b"\xff\xfeo\0\r\0\n\0", b"\xff\xfea\0\r\0\n\0b\0\r\0\n\0"),
        (b"\xfe\xff\0o\0\n", b"\xfe\xff\0a\0\n\0b\0\n"),
    ];
    let world = World::new();
    for (before, after) in cases {
        world.write("f", before);
        world.call([read("f"), write("f", "a\nb\n")]);
        assert_eq!(world.bytes("f"), after);
    }
}

#[test]
fn a_notebook_is_read_as_cells_and_a_cell_can_be_edited() {
    let plot = json!({ "output_type": "display_data", "data": { "image/png": "A".repeat(200_000), "text/plain": ["<Figure>"] } });
    let notebook = |source: Value| {
        let cells = json!([{ "cell_type": "code", "source": source, "outputs": [plot] }]);
        format!("{:#}\n", json!({ "cells": cells, "nbformat": 4 }))
    };
    let world = World::with(&[("a.ipynb", &notebook(json!(["x = \"1\"\n", "plot(x)"])))]);
    let [seen, _] =
        world.call([read("a.ipynb"), edit("a.ipynb", "\"1\"\nplot", "\"2\"\ny = 3\nplot")]);
    assert_eq!(
        seen["content"],
        "# %% cell 1 [code]\nx = \"1\"\nplot(x)\n# output:\n<Figure>\n[image/png, not shown]\n"
    );
    assert_has(&world.call([edit("a.ipynb", "<Figure>", "\"")])[0]["message"], "in no cell");
    assert!(world.read("a.ipynb") == notebook(json!(["x = \"2\"\n", "y = 3\n", "plot(x)"])));
}

#[test]
fn a_listed_name_that_is_not_utf8_can_be_read_and_edited() {
    let world = World::new();
    world.shell(r"echo one >$'caf\xe9'; echo two >$'caf\xe8'");
    let [listed, seen, _] = world.call([
        Answer::call("find", json!({ "pattern": "caf*" })),
        read(r"caf\xE9"),
        edit(r"caf\xE8", "two", "three"),
    ]);
    assert_eq!(listed["paths"], json!([r"caf\xE8", r"caf\xE9"]));
    assert_eq!(seen["content"], "one\n");
    assert_eq!(world.shell("cat caf*"), "three\none\n");
}
