//! How one layer's values combine with those of the layers below it.

/// A higher layer's value, where it has one, replaces the lower layer's.
pub(crate) fn set<T>(slot: &mut T, value: Option<impl Into<T>>) {
    if let Some(value) = value {
        *slot = value.into();
    }
}

/// A higher layer's items join the lower layer's.
pub(crate) fn add<'a, T: Clone + PartialEq + 'a>(
    list: &mut Vec<T>,
    items: impl IntoIterator<Item = &'a T>,
) {
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}
