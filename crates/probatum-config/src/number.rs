//! Numbers that carry their range in their type, for the parser, the flags and the schema alike.

use std::borrow::Cow;
use std::fmt;

use bytesize::ByteSize;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, Visitor};

const BILLION: u64 = 1_000_000_000;
const YEAR_MS: u64 = 365 * 24 * 60 * 60 * 1000;

pub(crate) type Count = BoundedInt<u32, 1, BILLION>;
pub(crate) type CountOrZero = BoundedInt<u32, 0, BILLION>;
pub(crate) type Tokens = BoundedInt<u64, 1, { 1000 * BILLION }>;
/// Capped, so that adding it to an `Instant` cannot overflow.
pub(crate) type Millis = BoundedInt<u64, 1, YEAR_MS>;
pub(crate) type Dollars = BoundedFloat<BILLION>;

#[derive(Clone, Copy)]
pub(crate) struct BoundedInt<T, const MIN: u64, const MAX: u64>(pub(crate) T);

impl<T: TryFrom<u64>, const MIN: u64, const MAX: u64> BoundedInt<T, MIN, MAX> {
    /// Every range here is small enough for an `f64` to hold exactly.
    pub(crate) fn new(number: f64) -> Result<Self, String> {
        match T::try_from(number as u64) {
            Ok(whole) if number.fract() == 0.0 && (MIN as f64..=MAX as f64).contains(&number) => {
                Ok(Self(whole))
            }
            _ if MIN == MAX => Err(format!("expected {MIN}, the only value supported")),
            _ => Err(format!("expected a whole number from {MIN} to {MAX}")),
        }
    }
}

/// From zero to `MAX`.
#[derive(Clone, Copy)]
pub(crate) struct BoundedFloat<const MAX: u64>(pub(crate) f64);

impl<const MAX: u64> BoundedFloat<MAX> {
    pub(crate) fn new(number: f64) -> Result<Self, String> {
        if (0.0..=MAX as f64).contains(&number) {
            Ok(Self(number))
        } else {
            Err(format!("expected a number from 0 to {MAX}"))
        }
    }
}

impl<'de, T: TryFrom<u64>, const MIN: u64, const MAX: u64> Deserialize<'de>
    for BoundedInt<T, MIN, MAX>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor("a number", |text| Self::new(number(text))))
    }
}

impl<'de, const MAX: u64> Deserialize<'de> for BoundedFloat<MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor("a number", |text| Self::new(number(text))))
    }
}

/// Text that is not a number becomes NaN, so its error states the range too.
fn number(text: &str) -> f64 {
    text.replace('_', "").parse().unwrap_or(f64::NAN)
}

/// What is expected, and its parser. It gets the text as typed, so quotes make no difference and `010` is not octal.
struct TextVisitor<T>(&'static str, fn(&str) -> Result<T, String>);

impl<T> Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.1(text.trim()).map_err(E::custom)
    }
}

impl<T, const MIN: u64, const MAX: u64> JsonSchema for BoundedInt<T, MIN, MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("Whole{MIN}To{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": MIN, "maximum": MAX})
    }
}

impl<const MAX: u64> JsonSchema for BoundedFloat<MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("RealTo{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number", "minimum": 0, "maximum": MAX})
    }
}

/// Bytes, written with their unit.
#[derive(Clone, Copy)]
pub(crate) struct ByteSizeValue(pub(crate) u64);

impl<'de> Deserialize<'de> for ByteSizeValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const SMALLEST: u64 = 1_000_000;
        deserializer.deserialize_str(TextVisitor("a size, such as 8GiB", |text| {
            match text.parse() {
                Ok(ByteSize(bytes @ SMALLEST..)) => Ok(Self(bytes)),
                _ => {
                    Err("expected a size of 1MB or more with its unit, such as 8GiB or 500MB"
                        .into())
                }
            }
        }))
    }
}

impl JsonSchema for ByteSizeValue {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer"]})
    }
}
