//! Image files as people have them, and files that are none.

use image::codecs::jpeg::JpegEncoder;
use image::{ImageEncoder, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use serde_json::json;

use super::{encoded, plain, reading, seen_in};
use crate::world::*;

/// The header of a GIF that claims 60,000 by 60,000 pixels, and a first frame of one.
const BOMB: &[u8] =
    b"GIF89a\x60\xea\x60\xea\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[test]
fn each_format_is_known_by_its_content_and_sent_as_png_or_jpeg() {
    let world = World::with(&[("text.png", "only words"), ("logo.svg", "<svg/>")]);
    let pixels = RgbImage::from_pixel(6, 4, Rgb([200, 0, 0]));
    let formats = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP];
    let names = formats.map(|format| format!("{format:?} [1].txt"));
    names
        .iter()
        .zip(formats)
        .for_each(|(name, format)| world.write(name, encoded(pixels.clone(), format)));
    let played = world.play(&[], [reading(&names), reading(["text.png", "logo.svg"]), done()]);

    let types =
        Vec::from_iter(played.requests[2].images().into_iter().map(|image| image.media_type));
    assert_eq!(types, ["image/png", "image/jpeg", "image/png", "image/png"]);
    for seen in seen_in(&played.requests[2]) {
        assert_eq!((seen.width(), seen.height()), (6, 4));
        assert!(seen.as_bytes()[0].abs_diff(200) < 4 && seen.as_bytes()[1] < 4);
    }
    let results = played.results();
    assert_eq!(
        (&results[4]["content"], &results[5]["content"]),
        (&json!("only words"), &json!("<svg/>"))
    );
}

#[test]
fn a_large_image_is_brought_within_the_stated_size() {
    let world = World::new();
    world.write("wide.png", encoded(RgbImage::new(2500, 25), ImageFormat::Png));
    world.write("thin.png", encoded(RgbImage::new(1, 5000), ImageFormat::Png));
    // Noise does not compress. The left edge is transparent black.
    let mut random = fastrand::Rng::with_seed(1);
    let noise = RgbaImage::from_fn(900, 800, |x, _| match x {
        ..64 => Rgba([0; 4]),
        _ => Rgba([random.u8(..), random.u8(..), random.u8(..), 255]),
    });
    world.write("noise.png", encoded(noise, ImageFormat::Png));
    let played = world.play(&[], [reading(["wide.png", "thin.png", "noise.png"]), done()]);

    let (sent, seen) = (played.requests[1].images(), seen_in(&played.requests[1]));
    let sizes = Vec::from_iter(seen.iter().map(|image| (image.width(), image.height())));
    assert_eq!(sizes, [(2000, 20), (1, 2000), (675, 600)]);
    assert_eq!(played.results()[0]["scaled_from"], json!({ "width": 2500, "height": 25 }));
    assert!(sent[2].media_type == "image/jpeg" && sent[2].data.len() <= 750_000);
    assert_eq!(seen[2].as_bytes()[..3], [255; 3]);
}

#[test]
fn a_photo_is_turned_upright_and_loses_its_metadata() {
    // One tag: the orientation, a quarter turn.
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0taken at home";
    let mut photo = Vec::new();
    let mut encoder = JpegEncoder::new(&mut photo);
    encoder.set_exif_metadata(exif.into()).unwrap();
    encoder.encode_image(&RgbImage::new(16, 8)).unwrap();
    assert_has(String::from_utf8_lossy(&photo), "taken at home");
    let world = World::new();
    world.write("../photo.JPG", photo);

    let request = &world.play(&["--image", "../photo.JPG"], [done()]).requests[0];
    assert_eq!((seen_in(request)[0].width(), seen_in(request)[0].height()), (8, 16));
    assert_lacks(String::from_utf8_lossy(&request.images()[0].data), "taken at home");
}

#[test]
fn reading_a_broken_image_fails_the_call_and_not_the_run() {
    let world = World::new();
    world.write("cut.png", &plain(1, 64)[..50]);
    world.write("bomb.gif", BOMB);
    let played = world.play(&[], [reading(["cut.png", "bomb.gif"]), done()]);
    played.assert_ended("succeeded", "completed", 0);
    assert_eq!(played.endings(), ["invalid_arguments", "too_large", "ok"]);
    assert_has(&played.results()[0], "cut.png cannot be decoded");
    assert_eq!(played.requests[1].images(), []);
}

#[test]
fn a_file_that_is_no_image_is_refused_before_the_run_starts() {
    let world = World::with(&[("notes.png", "words"), ("empty.png", ""), ("logo.svg", "<svg/>")]);
    world.write("cut.png", &plain(1, 64)[..50]);
    world.write("bomb.gif", BOMB);
    world.write("good.png", plain(1, 8));
    world.shell("mkfifo pipe; truncate -s 65M ../huge.png");
    let server = serve([]);
    let run = |flags: &[&str]| Said::from(world.run_command(&server, flags).output().unwrap());
    for (file, cause) in [
        ("notes.png", "is not a PNG, JPEG, GIF or WebP image"),
        ("empty.png", "is not a PNG"),
        ("logo.svg", "is not a PNG"),
        ("cut.png", "cannot be decoded"),
        ("bomb.gif", "has 60000 by 60000 pixels"),
        ("missing.png", "cannot be read: No such file"),
        ("pipe", "is not a regular file"),
        (".", "is not a regular file"),
        ("../huge.png", "is over 64 MiB"),
    ] {
        run(&["--image", "good.png", "--image", file]).assert_refused(&format!("{file} {cause}"));
    }
    run(&["--image=good.png"; 9]).assert_refused("at most 8 images");
    world.probatum(&["resume", "last", "--image", "good.png"]).assert_refused("MESSAGE");
    assert!(server.requests().is_empty());
    assert_eq!(world.json(&["runs"], 0), json!([]));
}
