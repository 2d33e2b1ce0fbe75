//! Turns an image file into one that every provider takes. It is always decoded and written anew: one that a provider
//! cannot read would fail every later request, and a photo's metadata is not the model's to see.

use std::io::Cursor;
use std::sync::Mutex;

use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage};
use probatum_core::{Image, MediaType};

/// Anthropic's limit, in pixels, for a request with many images.
const LONGEST_SIDE: u32 = 2000;
/// One megabyte in base64.
const LARGEST_SENT: usize = 750_000;
/// A small file can declare any dimensions, and decoding allocates for them.
const MOST_PIXELS: u64 = 64_000_000;
const JPEG_QUALITY: u8 = 85;

/// Reads run in parallel, and one image can take hundreds of megabytes.
static DECODING: Mutex<()> = Mutex::new(());

#[derive(Debug)]
pub struct PreparedImage {
    pub image: Image,
    /// The file's own width and height, where the image is smaller.
    pub scaled_from: Option<(u32, u32)>,
}

/// Each message is printed after the file's name.
#[derive(Debug, thiserror::Error)]
pub enum UnusableImage {
    #[error("is not a PNG, JPEG, GIF or WebP image")]
    NoImage,
    #[error("has {0} by {1} pixels, and an image may have {most} million; crop it or scale it down", most = MOST_PIXELS / 1_000_000)]
    TooLarge(u32, u32),
    #[error("cannot be decoded as an image: {0}")]
    Undecodable(#[from] ImageError),
}

impl PreparedImage {
    /// Goes by the content, not the name. Of an animation, it takes the first frame.
    pub fn of(bytes: &[u8]) -> Result<Self, UnusableImage> {
        let format = format_of(bytes).ok_or(UnusableImage::NoImage)?;
        let _alone = DECODING.lock();
        let whole = decode(bytes, format)?;
        let size = (whole.width(), whole.height());
        let image = fit(whole, format)?;
        let scaled_from = Some(size).filter(|size| *size != (image.width, image.height));
        Ok(Self { image, scaled_from })
    }
}

fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    image::guess_format(bytes).ok().filter(|format| [Png, Jpeg, Gif, WebP].contains(format))
}

/// Upright, at eight bits a channel.
fn decode(bytes: &[u8], format: ImageFormat) -> Result<DynamicImage, UnusableImage> {
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MOST_PIXELS {
        return Err(UnusableImage::TooLarge(width, height));
    }
    let orientation = decoder.orientation()?;
    let mut pixels = DynamicImage::from_decoder(decoder)?;
    pixels.apply_orientation(orientation);
    Ok(if pixels.has_alpha() { pixels.into_rgba8().into() } else { pixels.into_rgb8().into() })
}

/// Encodes within the size limit, giving up quality before resolution. PNG is lossless, which matters for small text.
fn fit(mut pixels: DynamicImage, source: ImageFormat) -> Result<Image, UnusableImage> {
    let mut media_type = if source == ImageFormat::Jpeg { MediaType::Jpeg } else { MediaType::Png };
    let mut longest = LONGEST_SIDE;
    loop {
        pixels = scaled(pixels, longest);
        let (data, width, height) = (encode(&pixels, media_type)?, pixels.width(), pixels.height());
        match media_type {
            _ if data.len() <= LARGEST_SENT => {
                return Ok(Image { media_type, width, height, data: data.into() });
            }
            MediaType::Png => media_type = MediaType::Jpeg,
            MediaType::Jpeg => longest = width.max(height) * 3 / 4,
        }
    }
}

/// A filter keeps text legible, and takes memory by the size of its input. So a coarse step comes first.
fn scaled(mut pixels: DynamicImage, longest: u32) -> DynamicImage {
    let side = pixels.width().max(pixels.height());
    if side > 2 * longest {
        pixels = pixels.thumbnail(2 * longest, 2 * longest);
    }
    if side > longest { pixels.resize(longest, longest, FilterType::Triangle) } else { pixels }
}

fn encode(pixels: &DynamicImage, media_type: MediaType) -> Result<Vec<u8>, ImageError> {
    let mut data = Vec::new();
    match media_type {
        MediaType::Png => pixels.write_to(Cursor::new(&mut data), ImageFormat::Png)?,
        MediaType::Jpeg => JpegEncoder::new_with_quality(&mut data, JPEG_QUALITY)
            .encode_image(&on_white(pixels))?,
    }
    Ok(data)
}

/// JPEG has no transparency, and what lies under a transparent pixel is usually black, like the text beside it.
fn on_white(pixels: &DynamicImage) -> RgbImage {
    let Some(rgba) = pixels.as_rgba8() else { return pixels.to_rgb8() };
    RgbImage::from_fn(rgba.width(), rgba.height(), |x, y| {
        let [red, green, blue, alpha] = rgba[(x, y)].0;
        Rgb([red, green, blue].map(|value| !((u16::from(!value) * u16::from(alpha) / 255) as u8)))
    })
}
