//! A value that may be written alone or as a list.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, Deserializer, IntoDeserializer, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use crate::Result;
use crate::source::SourceFile;

pub(super) enum OneOrMore<T> {
    Given(Vec<T>),
    /// A word that YAML took for a number or a boolean, so only the source has its spelling.
    Typed,
}

pub(super) type Texts = Option<Spanned<OneOrMore<String>>>;

/// Every text contains the empty one, so it could never decide anything.
pub(super) fn texts(texts: &Texts, source: &SourceFile) -> Result<Vec<String>> {
    let Some(texts) = texts else { return Ok(Vec::new()) };
    match &texts.value {
        OneOrMore::Given(all) if all.is_empty() || all.iter().any(String::is_empty) => {
            Err(source.error(texts, "this is empty, or a text in it is"))
        }
        OneOrMore::Given(all) => Ok(all.clone()),
        OneOrMore::Typed => Ok(vec![source.typed(texts.defined).to_owned()]),
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMoreVisitor(PhantomData))
    }
}

struct OneOrMoreVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMoreVisitor<T> {
    type Value = OneOrMore<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one value, or a list")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        T::deserialize(text.into_deserializer()).map(|one| OneOrMore::Given(vec![one]))
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<Self::Value, E> {
        Ok(OneOrMore::Typed)
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<Self::Value, E> {
        Ok(OneOrMore::Typed)
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<Self::Value, E> {
        Ok(OneOrMore::Typed)
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Self::Value, E> {
        Ok(OneOrMore::Typed)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(OneOrMore::Given)
    }
}
