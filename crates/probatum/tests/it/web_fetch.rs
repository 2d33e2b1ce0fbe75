//! `web_fetch`, against listeners of the test's own on the loopback. No other address is ever contacted.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use probatum_testkit::Answer;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::code_mode::assert_failed;
use crate::custom_tools::assert_checked_only_at_the_finish;
use crate::world::{FULL, KEY, Live, World, assert_has, assert_lacks, done, serve};

struct Site {
    port: u16,
    /// The head of each request.
    requests: Receiver<String>,
}

impl Site {
    /// `answer` gets the path. An empty answer keeps the connection waiting.
    fn start(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Self {
        let (listener, (tell, requests)) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            let mut waiting = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                let response = answer(head.split(' ').nth(1).unwrap_or_default());
                tell.send(head).ok();
                stream.write_all(&response).ok();
                waiting.extend(response.is_empty().then_some(stream));
            }
        });
        Self { port, requests }
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    fn rule(&self) -> String {
        format!("'web_fetch(127.0.0.1:{})'", self.port)
    }

    fn allowed(&self) -> World {
        World::new().configured(&format!("permissions: {{allow: [{}]}}", self.rule()))
    }

    fn hits(&self) -> usize {
        self.requests.try_iter().count()
    }
}

fn page(kind: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\n").as_bytes(), body.as_ref()].concat()
}

fn redirect(to: &str) -> Vec<u8> {
    format!("HTTP/1.1 302 Found\r\nLocation: {to}\r\n\r\n").into()
}

fn fetch(url: &str) -> Answer {
    Answer::call("web_fetch", json!({ "url": url }))
}

#[test]
fn a_page_comes_back_as_markdown_and_costs_no_checkpoint() {
    let html = "<html><head><style>p {color: red}</style><script>track()</script></head><body><h1>Guide</h1>\
        <p>See <a href='/api'>the API</a> &mdash; more.<pre><code>let x = 1;</code></pre>";
    let site =
        Site::start(
            move |path| if path == "/" { redirect("/guide?a=1") } else { page("text/html", html) },
        );
    let world = site.allowed();
    let played = world.play(&["--check", "true"], [fetch(&site.url("/#top")), done()]);
    let content = "# Guide\n\nSee [the API](/api) — more.\n\n```\nlet x = 1;\n```";
    let expected =
        json!({ "ok": true, "url": site.url("/guide?a=1"), "status": 200, "content": content });
    assert_eq!(played.results(), [expected]);
    assert_eq!(played.events_of("call_started")[0]["effects"], json!(["network"]));
    assert_checked_only_at_the_finish(&played);
    assert_eq!(world.json(&["undo", "last"], 0)["not_covered"]["external"][0]["tool"], "web_fetch");
}

#[test]
fn each_declared_encoding_is_honoured() {
    let site = Site::start(|path| match path {
        "/header" => page("Text/Plain; Charset=\"ISO-8859-1\"", b"caf\xe9"),
        "/meta" => page("text/html", b"<meta charset='windows-1252'><p>caf\xe9"),
        "/mark" => page("text/plain", b"\xff\xfec\0a\0f\0\xe9\0"),
        _ => page("application/octet-stream", "café"),
    });
    for result in site
        .allowed()
        .call(["/header", "/meta", "/mark", "/untyped"].map(|path| fetch(&site.url(path))))
    {
        assert_eq!(result["content"], "café", "{result}");
    }
}

#[test]
fn a_long_page_is_masked_and_followed_to_its_end() {
    let text = format!("{}{KEY}{}", "é".repeat(16_380), "ü".repeat(20_000));
    let expected = text.replace(KEY, "[probatum:masked]");
    let site = Site::start(move |_| page("application/json", &text));
    let url = site.url("/");
    let played =
        site.allowed().var("MY_API_KEY", KEY).converse(&[], move |results| match results.last() {
            None => fetch(&url),
            Some(last) if last["next"].is_null() => done(),
            Some(last) => Answer::call("web_fetch", last["next"].clone()),
        });
    let pages: Vec<_> =
        played.results().iter().map(|page| page["content"].as_str().unwrap().to_owned()).collect();
    assert_eq!((pages.len(), pages.concat()), (3, expected));
}

#[test]
fn a_bad_url_or_a_bad_answer_fails_that_call_alone() {
    let site = Site::start(|path| match path {
        "/missing" => {
            b"HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\n\r\nno such page".into()
        }
        "/image" => page("image/png", b"\x89PNG"),
        "/flood" => page("text/plain", vec![b'x'; 6 << 20]),
        "/deep" => page("text/html", "<span>".repeat(100_000)),
        "/circle" => redirect("/circle"),
        "/file" => redirect("file:///etc/hostname"),
        "/cut" => b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nshort".into(),
        "/zipped" => b"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\n\r\nxx".into(),
        _ => b"not HTTP".into(),
    });
    let with_password = site.url("/").replace("//", "//user:password@");
    let cases = [
        (site.url("/missing"), "remote_failed", "HTTP 404"),
        (site.url("/image"), "remote_failed", "not text"),
        (site.url("/flood"), "too_large", "over 5 MiB"),
        (site.url("/deep"), "too_large", "too deeply nested"),
        (site.url("/circle"), "remote_failed", "more than 5 times"),
        (site.url("/file"), "remote_failed", "no http or https URL"),
        (site.url("/cut"), "remote_failed", "127.0.0.1"),
        (site.url("/zipped"), "remote_failed", "compressed"),
        (site.url("/garbage"), "remote_failed", "127.0.0.1"),
        (site.url(&"/a".repeat(3000)), "invalid_arguments", "over 4 KiB"),
        (with_password, "invalid_arguments", "password"),
        ("file:///etc/hostname".into(), "invalid_arguments", "no http or https URL"),
        ("not a url".into(), "invalid_arguments", "no http or https URL"),
    ];
    let results: [Value; 13] = site.allowed().call(cases.clone().map(|(url, ..)| fetch(&url)));
    for (result, (_, kind, message)) in results.iter().zip(cases) {
        assert_failed(result, kind, message);
    }
    assert_eq!(results[0]["content"], "no such page");
}

#[test]
fn a_private_address_is_refused_unless_a_rule_names_it_also_after_resolving_and_redirects() {
    let inner = Site::start(|_| page("text/plain", "inner"));
    let (by_number, by_name) = (inner.url("/"), format!("http://localhost:{}/", inner.port));
    let targets = [by_number.clone(), by_name.clone()];
    let outer = Site::start(move |path| redirect(&targets[usize::from(path == "/name")]));
    let urls = [
        by_number.replace("127.0.0.1", "0x7f.1"),
        by_number,
        by_name,
        outer.url("/"),
        outer.url("/name"),
    ];
    let config = |more: &str| {
        format!("permissions: {{network: allow, allow: [web_fetch, {}, {more}]}}", outer.rule())
    };

    let world = World::new().configured(&config("'web_fetch(*.localhost)'"));
    for result in world.call(urls.clone().map(|url| fetch(&url))) {
        assert_failed(&result, "private_address", &format!(":{})`", inner.port));
    }
    assert_eq!((outer.hits(), inner.hits()), (2, 0));

    let world = world.configured(&config(&format!("{}, 'web_fetch(LocalHost)'", inner.rule())));
    assert_eq!(
        world.call(urls.map(|url| fetch(&url))).map(|result| result["content"].clone()),
        ["inner"; 5]
    );
}

#[test]
fn it_asks_in_every_mode_and_a_redirect_gets_no_further_than_policy_allows() {
    let other = Site::start(|_| page("text/plain", "other"));
    let elsewhere = format!("http://localhost:{}/", other.port);
    let site = Site::start({
        let elsewhere = elsewhere.clone();
        move |_| redirect(&elsewhere)
    });
    let played = site.allowed().play(FULL, [fetch(&site.url("/")), fetch(&elsewhere)]);
    played.assert_ended("paused", "approval_required", 2);
    assert_eq!(played.results()[0]["redirect"], elsewhere);
    assert_eq!(played.events_of("approval_requested")[0]["target"], elsewhere);
    assert_eq!((site.hits(), other.hits()), (1, 0));

    for denial in ["network: deny", "deny: [web_fetch]", "deny: ['web_fetch(127.0.0.1)']"] {
        let world = World::new()
            .configured(&format!("permissions: {{{denial}, allow: [{}]}}", site.rule()));
        world.play(FULL, [fetch(&site.url("/"))]).assert_ended("paused", "denied", 2);
    }
    assert_eq!(site.hits(), 0);
}

#[test]
fn no_proxy_gets_round_the_guard_and_an_interrupt_ends_the_wait() {
    let (site, proxy) = (Site::start(|_| Vec::new()), Site::start(|_| Vec::new()));
    let world = site.allowed().var("MY_API_KEY", KEY).var("http_proxy", proxy.url(""));
    let server = serve([fetch(&site.url("/slow"))]);
    let live = Live::start(&mut world.run_command(&server, &[]));
    let request = site.requests.recv().unwrap();
    assert_has(&request, "GET /slow ");
    assert_lacks(&request, KEY);
    live.signal(Signal::INT);
    let played = live.finish(&server);
    played.assert_ended("aborted", "aborted", 130);
    assert_eq!((played.endings(), proxy.hits()), (vec!["interrupted"], 0));
}

#[test]
fn the_users_proxy_is_used() {
    let proxy = Site::start(|_| {
        b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nhi".to_vec()
    });
    // An address that is set aside for documentation, and that only the test's proxy is told of.
    let world = World::new()
        .var("http_proxy", proxy.url(""))
        .configured("permissions: {hosts: [203.0.113.7]}");
    let [page] =
        world.call([Answer::call("web_fetch", json!({ "url": "http://203.0.113.7/page" }))]);
    assert_eq!(page["content"], "hi");
    assert_has(proxy.requests.recv().unwrap(), "GET http://203.0.113.7/page ");
}
