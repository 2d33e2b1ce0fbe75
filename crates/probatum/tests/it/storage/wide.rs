//! Directories whose listings are stored in pages.

use super::*;
use crate::users::everywhere;

everywhere!(a_write_stores_little_more_in_a_directory_ten_times_as_wide);

const WRITES: usize = 8;

fn fill(world: &World, directory: &str, files: usize) {
    for number in 0..files {
        world.write(&format!("{directory}/{number}"), number.to_string());
    }
}

fn content_bytes(world: &World) -> u32 {
    let query = "SELECT sum(length(compressed)) FROM content";
    database(world).query_row(query, [], |row| row.get(0)).unwrap()
}

fn a_write_stores_little_more_in_a_directory_ten_times_as_wide(world: World) {
    fill(&world, "narrow", 100);
    fill(&world, "wide", 1000);
    finished_run(&world, "touch other");
    let [narrow, wide] = ["narrow", "wide"].map(|directory| {
        let before = content_bytes(&world);
        world.call::<WRITES>(std::array::from_fn(|number| {
            write(&format!("{directory}/{number}5-new"), "new")
        }));
        content_bytes(&world) - before
    });
    assert!(wide < 3 * narrow, "{wide} bytes against {narrow}");
}

#[test]
fn gc_keeps_every_page_that_an_undo_needs() {
    let world = World::new();
    fill(&world, "wide", 1000);
    let files = || world.shell("grep -r '' wide | sort");
    let before = files();
    let run = finished_run(&world, "rm -r wide");
    succeed(&world, &["gc"]);
    succeed(&world, &["undo", &run]);
    assert_eq!(files(), before);
}
