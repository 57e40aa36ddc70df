//! Shortens a Rust function's path to its type and name, as in `Attention::forward`.

pub fn shorten(path: &str) -> String {
    let mut segments = segments(path);
    segments.retain(|segment| !segment.starts_with('{'));
    // The function's own generic arguments.
    segments.pop_if(|last| last.starts_with('<'));
    let Some(function) = segments.pop() else { return path.into() };
    let function = without_generics(function);
    match segments.pop().map(type_name) {
        Some(owner) if owner.starts_with(char::is_uppercase) => format!("{owner}::{function}"),
        _ => function.into(),
    }
}

/// Splits at each `::` that is outside of angle brackets.
fn segments(path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    let mut start = 0;
    for (position, _) in path.match_indices("::") {
        let segment = &path[start..position];
        let closed = segment.matches('>').count() - segment.matches("->").count();
        if segment.matches('<').count() == closed {
            segments.push(segment);
            start = position + "::".len();
        }
    }
    segments.push(&path[start..]);
    segments
}

/// The type of `Type<T>`, `<a::Type as Trait>` or `<impl Trait for a::Type>`.
fn type_name(segment: &str) -> &str {
    let inner = segment.trim_start_matches('<');
    let inner = inner.split_once(" for ").map_or(inner, |(_, implementor)| implementor);
    let inner = inner.split_once(" as ").map_or(inner, |(implementor, _)| implementor);
    let path = without_generics(inner);
    path.rsplit([':', ' ']).next().unwrap_or(path)
}

fn without_generics(name: &str) -> &str {
    name.split(['<', '>']).next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_method_is_its_type_and_name() {
        for path in [
            "tagger::Attention::forward",
            "tagger::Attention<T>::forward::{{closure}}::{{closure}}",
            "<tagger::Attention as candle_core::Module>::forward",
            "<tagger::Attention<f32, fn() -> a::B>>::forward::<a::C>::{closure#0}",
            "tagger::layers::<impl candle_core::Module for tagger::Attention>::forward",
        ] {
            assert_eq!(shorten(path), "Attention::forward", "{path}");
        }
        assert_eq!(shorten("tagger::layers::split_heads"), "split_heads");
        assert_eq!(shorten("forward<f32>"), "forward");
    }
}
