//! What is kept of a job's output, and how it is read back.

use std::fs;

use probatum_core::MASK;
use probatum_exec::{JobEnding, JobError, JobSpec, JobStatus, Log, MatchedLine, Stream};

use crate::bed::{Beacon, Bed, finish, supervisor_of};

cases![fifty_megabytes_stay_bounded_and_searchable, a_secret_never_reaches_the_disk];

/// These do not depend on the backend.
pub(crate) const READER_CASES: &[crate::Case] = &[
    ("past_the_cap_the_tail_and_total_stay_true", past_the_cap_the_tail_and_total_stay_true),
    ("every_cut_falls_between_characters", every_cut_falls_between_characters),
    ("a_half_written_character_waits", a_half_written_character_waits),
    ("search_pages_through_lines", search_pages_through_lines),
    ("search_is_bounded_in_one_huge_line", search_is_bounded_in_one_huge_line),
];

fn stdout_of(bed: &Bed, script: &str) -> Log {
    let job = bed.start(&bed.spec(script));
    finish(&job).ok();
    job.log(Stream::Stdout)
}

fn fifty_megabytes_stay_bounded_and_searchable(bed: Bed) {
    let (mut beacon, dir) = (Beacon::new(&bed), bed.next_dir());
    let script = "half() { yes 日本語 | head -c 25000000; }
        echo start; half; echo needle; half; echo end; echo broke >&2; echo >beacon; read; exit 1";
    let job =
        bed.sandbox().start(&dir, &JobSpec { interactive: true, ..bed.spec(script) }).unwrap();
    beacon.await_signal();
    let status = fs::read_to_string(format!("/proc/{}/status", supervisor_of(&dir))).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak_kib: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(peak_kib < 25_000, "the supervisor held {peak_kib} KiB");
    job.input(b"\n", false).unwrap();
    let ran = finish(&job);
    assert_eq!((ran.ending, &*ran.stderr), (JobEnding::Exited(1), "broke\n"));

    let log = job.log(Stream::Stdout);
    assert_eq!(log.total_bytes(), 50_000_017);
    let excerpt = log.excerpt(0, 40).unwrap();
    let marker = "[... 49999977 bytes omitted, from byte 19 ...]";
    assert_eq!(excerpt.text, format!("start\n日本語\n日\n{marker}\n本語\n日本語\nend\n"));
    assert_eq!((excerpt.omitted_bytes, excerpt.end), (49_999_977, 50_000_017));
    let found = log.search("needle", 0, 1000).unwrap();
    assert_eq!(found.lines, [MatchedLine { offset: 25_000_006, text: "needle".into() }]);
}

fn a_secret_never_reaches_the_disk(bed: Bed) {
    let (mut beacon, dir) = (Beacon::new(&bed), bed.next_dir());
    let script =
        "printf ${GRANTED:0:5}; echo >beacon; read; echo ${GRANTED:5}; printf $GRANTED >&2";
    let mut spec = JobSpec { interactive: true, ..bed.spec(script) };
    spec.env.push(("GRANTED".into(), "dummy-secret-value".into()));
    spec.secrets.learn_declared("KEY", "dummy-secret-value");
    let job = bed.sandbox().start(&dir, &spec).unwrap();
    beacon.await_signal();
    job.input(b"\n", false).unwrap();
    let ran = finish(&job);
    assert_eq!((ran.stdout.trim_end(), &*ran.stderr), (MASK, MASK));
    for file in fs::read_dir(dir).unwrap() {
        assert!(!fs::read_to_string(file.unwrap().path()).unwrap().contains("dummy"));
    }
}

fn past_the_cap_the_tail_and_total_stay_true(bed: Bed) {
    let dir = bed.next_dir();
    let script = "fill() { yes | head -c $1; }
        fill 67108850; echo mark-kept; fill 1000000; echo mark-lost; fill 40000000; echo mark-tail";
    let job = bed.sandbox().start(&dir, &bed.spec(script)).unwrap();
    finish(&job).ok();
    let (log, total) = (job.log(Stream::Stdout), 108_108_880);
    assert_eq!(log.total_bytes(), total);
    let sizes = fs::read_dir(dir).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() <= 72 << 20);

    let excerpt = log.excerpt(0, 24).unwrap();
    assert!(excerpt.text.ends_with("y\nmark-tail\n"));
    assert_eq!(excerpt.omitted_bytes, total - 24);
    let found = log.search("mark", 0, 1000).unwrap();
    let lines: Vec<_> = found.lines.iter().map(|line| (line.offset, &*line.text)).collect();
    assert_eq!(lines, [(67_108_850, "mark-kept"), (total - 10, "mark-tail")]);

    let before = log.read(67_108_850, 1000).unwrap();
    assert_eq!((&*before.text, before.next), ("mark-kept\ny\ny\n", Some(64 << 20)));
    let gap = log.read(64 << 20, 1000).unwrap();
    assert!(gap.text.contains(&format!("{} bytes not kept", found.skipped_bytes)));
    let tail = log.read(gap.next.unwrap(), usize::MAX).unwrap();
    assert_eq!(tail.text.len() as u64, total - (64 << 20) - found.skipped_bytes);
    assert_eq!(log.excerpt(67_108_850, usize::MAX).unwrap().omitted_bytes, found.skipped_bytes);
}

fn every_cut_falls_between_characters(bed: Bed) {
    let text = "aé日😀".repeat(5);
    let log = stdout_of(&bed, &format!("printf {text}"));
    for budget in 0..=text.len() {
        let (mut pages, mut next) = (String::new(), Some(0));
        while let Some(from) = next {
            let page = log.read(from, budget).unwrap();
            assert!(page.text.len() <= budget.max(4));
            pages += &page.text;
            next = page.next;
        }
        assert_eq!(pages, text);

        let excerpt = log.excerpt(0, budget).unwrap();
        let (head, tail) = match excerpt.text.split('\n').collect::<Vec<_>>()[..] {
            [head, _, tail] => (head, tail),
            _ => (&*excerpt.text, ""),
        };
        assert!(
            text.starts_with(head) && text.ends_with(tail) && head.len() + tail.len() <= budget
        );
        assert_eq!(head.len() + tail.len() + excerpt.omitted_bytes as usize, text.len());
    }
    assert_eq!(log.read(u64::MAX, 10).unwrap().text, "");
    assert_eq!(log.excerpt(u64::MAX, 10).unwrap().text, "");
    assert_eq!(
        stdout_of(&bed, r"printf 'a\377b\346'").read(0, 99).unwrap().text,
        "a\u{fffd}b\u{fffd}"
    );
}

fn a_half_written_character_waits(bed: Bed) {
    let script = r"printf 'a\346\227'; read; printf '\245'";
    let job = bed.start(&JobSpec { interactive: true, ..bed.spec(script) });
    let log = job.log(Stream::Stdout);
    while log.total_bytes() < 3 {
        assert_eq!(job.status(), JobStatus::Running);
        std::thread::yield_now();
    }
    let first = log.excerpt(0, 100).unwrap();
    assert_eq!((&*first.text, first.end), ("a", 1));
    job.input(b"\n", false).unwrap();
    finish(&job).ok();
    assert_eq!(log.excerpt(first.end, 100).unwrap().text, "日");
}

fn search_pages_through_lines(bed: Bed) {
    let log = stdout_of(&bed, r"seq 400000 | sed 's/$/\r/'");
    let (mut found, mut next) = (Vec::new(), Some(0));
    while let Some(from) = next {
        let matches = log.search(r"^\d+0000$", from, 100).unwrap();
        assert!(matches.lines.len() <= 5);
        for line in matches.lines {
            assert!(log.read(line.offset, 10).unwrap().text.starts_with(&line.text));
            found.push(line.text.parse::<u32>().unwrap());
        }
        next = matches.next;
    }
    assert_eq!(found, (1..=40).map(|n| n * 10_000).collect::<Vec<_>>());
    assert_eq!(log.search("", 0, 32).unwrap().lines.len(), 2);
    assert!(matches!(log.search("(", 0, 100), Err(JobError::InvalidPattern(_))));
}

fn search_is_bounded_in_one_huge_line(bed: Bed) {
    // The first needle lies across the end of the search's first window.
    let script = r"fill() { head -c $1 /dev/zero | tr '\0' x; }
        fill 1048573; printf needle; fill 4000000; printf needle; fill 1000";
    let log = stdout_of(&bed, script);
    let found = log.search("needle", 0, 4000).unwrap();
    assert_eq!(found.lines.len(), 2);
    for (line, at) in found.lines.iter().zip([1_048_573, 5_048_579]) {
        assert!(line.text.len() <= 800);
        assert_eq!(line.offset + line.text.find("needle").unwrap() as u64, at);
    }
    for anchored in ["^x", "x$"] {
        assert_eq!(log.search(anchored, 0, 4000).unwrap().lines.len(), 1);
    }
}
