//! JUnit XML, the page, the table and comparisons.

use serde_json::json;

use super::{call, graded_by, repeated, runs, suite};
use crate::world::*;

const HOSTILE: &str = "</pre></failure><img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>]]>&amp;";

fn failing_with_hostile_text() -> World {
    let text = format!("{HOSTILE}\u{1b}[2J\u{7}");
    let turns = json!([call("write", json!({ "path": "<b>.txt", "content": format!("{text} {KEY}") })), { "text": text }]);
    let mut failing =
        graded_by(&json!([{ "type": "response", "id": "polite", "contains": "please" }]));
    failing["id"] = HOSTILE[..60].into();
    let world = suite(&turns, [repeated(2), failing]).var("SOME_TOKEN", KEY);
    let said = world.probatum(&["eval", "--junit", "r.xml", "--html", "r.html"]);
    assert_eq!(said.code, 1, "{said:?}");
    for part in [
        "2 of 3 attempts passed, with a simulated model",
        "polite: expected the answer contains \"please\"",
    ] {
        assert_has(&said.out, part);
    }
    for report in [said.out, world.read("r.xml"), world.read("r.html")] {
        assert!(!report.contains(['\u{1b}', '\u{7}']) && !report.contains(KEY), "{report}");
    }
    world
}

#[test]
fn the_xml_parses_and_keeps_text_as_text() {
    let world = failing_with_hostile_text();
    world.write("read.py", "import xml.etree.ElementTree as X\nr = X.parse('r.xml').getroot()\nprint(r.get('tests'), r.get('failures'), sorted({e.tag for e in r.iter()}))\nprint([p.get('name') for p in r[0][0]], r.find('.//failure').text)");
    let read = world.shell("python3 read.py");
    assert_has(
        &read,
        "3 1 ['failure', 'properties', 'property', 'testcase', 'testsuite', 'testsuites']",
    );
    assert_has(
        &read,
        "['provider', 'model', 'simulated', 'version', 'platform', 'evaluator', 'dataset', 'time']",
    );
    assert_has(&read, HOSTILE);
}

/// The report's document, once `probe` has run in it.
fn in_chromium(world: &World, probe: &str) -> String {
    probatum_testkit::require_on_path("chromium");
    world.write(
        "probe.html",
        world.read("r.html").replace("Content-Security-Policy", "none") + probe,
    );
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let as_root = if rustix::process::geteuid().is_root() { "--no-sandbox" } else { "" };
    world.shell(&format!("chromium {flags} {as_root} --user-data-dir=../tmp/browser --window-size=1200,900 --dump-dom file://$PWD/probe.html"))
}

#[test]
fn the_page_shows_a_failure_beside_its_story_in_chromium() {
    let world = failing_with_hostile_text();
    // The page's own policy forbids scripts, which would hide a fault in its escaping. So that goes, and a probe comes.
    let probe = "<script>const all = s => [...document.querySelectorAll(s)], box = s => all(s).map(e => e.getBoundingClientRect());
        document.body.textContent = 'FOUND' + JSON.stringify({
          title: document.title, foreign: all('img, b, link, iframe').length, scripts: all('script').length,
          bars: box('.bar').map((bar, i) => Math.round(100 * bar.width / box('.track')[i].width)),
          fault: all('.fault pre').map(e => e.innerText), timeline: all('.timeline li').length,
          added: all('.diff .added').at(-1).innerText, beside: box('.diff')[0].left > box('.fault')[0].right,
          overflows: document.documentElement.scrollWidth > innerWidth }) + 'FOUND'</script>";
    let dom = in_chromium(&world, probe);
    let found = dom
        .split("FOUND")
        .nth(1)
        .unwrap()
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&");
    let found: serde_json::Value = serde_json::from_str(&found).unwrap();
    let expected = json!(["Evaluation of simulated", 0, 1, [100, 0], 2, true, false]);
    assert_eq!(
        json!(
            ["title", "foreign", "scripts", "bars", "timeline", "beside", "overflows"]
                .map(|key| &found[key])
        ),
        expected
    );
    assert_has(&found["fault"][0], "please");
    assert_has(found["fault"][1].as_str().unwrap(), HOSTILE);
    assert_has(found["added"].as_str().unwrap(), HOSTILE);
}

#[test]
fn the_page_shows_the_prompt_the_failing_test_and_the_graders_command() {
    let grader = json!({ "type": "command", "command": "test", "args": ["-f", "wanted"] });
    let checks = json!([{ "command": "python3 -m unittest" }]);
    let graders = json!([{ "type": "outcome" }, grader]);
    let scenario =
        json!({ "input": "Mend it.\nAnd be quick.", "checks": checks, "graders": graders });
    let world = suite(&runs("touch other"), [scenario])
        .configured(&format!("{}runtime: {{maxRepairs: 0}}", super::CONFIG));
    world.write(
        "fixture/test_a.py",
        "import unittest\nclass T(unittest.TestCase):\n def test_red(self): self.fail()\n",
    );
    let said = world.probatum(&["eval", "--html", "r.html"]);
    assert_eq!(said.code, 1, "{said:?}");
    let probe = "<script>document.body.textContent = document.body.innerText</script>";
    let shown = in_chromium(&world, probe);
    ["Mend it.\nAnd be quick.", "test_red", "test -f wanted"]
        .iter()
        .for_each(|part| assert_has(&shown, part));
}

#[test]
fn a_comparison_says_whether_a_difference_exceeds_the_noise() {
    let scenario = |times: u32| json!({ "repetitions": times, "graders": graded_by(&json!([{ "type": "response", "equals": "Yes" }]))["graders"] });
    for (times, exceeds_noise) in [(1, false), (4, true)] {
        let world = suite(&json!([{ "text": "No" }]), [scenario(times)]);
        world.write(
            "../before.json",
            format!("\u{feff}{:#}", world.json(&["eval"], 1)).replace('\n', "\r\n"),
        );
        world.write("evals/script.yaml", "turns: [{text: 'Yes'}]");
        let after = world.json(&["eval", "--compare", "../before.json"], 0);
        let comparison = &after["comparison"];
        assert_eq!(
            [&comparison["difference"], &comparison["exceeds_noise"], &comparison["caveats"]],
            [&json!(1.0), &json!(exceeds_noise), &json!([])]
        );
        world.write("../after.json", after.to_string());
        let said =
            world.probatum(&["eval", "--compare", "../after.json", "--compare", "../before.json"]);
        assert_has(
            said.out,
            if exceeds_noise { "worse, beyond the noise" } else { "within the noise" },
        );
    }
}

#[test]
fn simulated_and_live_are_never_compared() {
    let (world, server) = (suite(&runs("true"), [repeated(1)]), serve([]));
    world.write("../before.json", world.json(&["eval"], 0).to_string());
    let live = [
        "eval",
        "--live",
        "--model",
        "mock/model",
        "--base-url",
        &server.base_url(),
        "--compare",
        "../before.json",
    ];
    world.probatum(&live).assert_refused("cannot be compared");
    assert!(server.requests().is_empty());
    world.probatum(&["eval", "--compare", "evals/script.yaml"]).assert_refused("is no report");
    world.probatum(&["eval", "--html", "absent/r.html"]).assert_refused("cannot be written");
}
