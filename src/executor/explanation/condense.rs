//! Joins equal owners, and keeps an explanation small enough to store with every case.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::domain::explanation::{
    Category, CurvePoint, Explanation, Frame, Owner, without_indices,
};

/// Of its JSON.
const MAX_BYTES: usize = 44 << 10;
/// More names than this that differ only in their indices are joined, as in `layers.*.weight`.
const MAX_SIMILAR_NAMES: usize = 8;
/// So are this many that all hold the same amount.
const MIN_EQUAL_NAMES: usize = 4;
/// Stands for the owners that there was no room for.
const SMALLER_OWNERS: &str = "smaller owners";

/// An owner, with its frames written out.
pub struct Place {
    pub category: Category,
    pub path: Vec<Frame>,
    pub bytes: u64,
}

/// `all_paths` has every stack that allocated. As long as the result is too large, this joins all
/// similar names, then drops the lines that hold nothing, and then cuts the smallest owners short.
pub fn explanation(
    mut places: Vec<Place>,
    all_paths: &[Vec<Frame>],
    curve: Vec<CurvePoint>,
) -> Explanation {
    let own_lines = all_paths.iter().flatten().filter(|frame| frame.digests.is_some());
    let own_lines: BTreeSet<&Frame> = own_lines.collect();
    for max_similar in [MAX_SIMILAR_NAMES, 1] {
        join_similar_names(&mut places, max_similar);
        let explanation = assemble(&places, Some(&own_lines), &curve);
        if is_small_enough(&explanation) {
            return explanation;
        }
    }
    let mut min_bytes = 1 + places.iter().map(|place| place.bytes).sum::<u64>() / 100_000;
    loop {
        let explanation = assemble(&places, None, &curve);
        if is_small_enough(&explanation) || min_bytes == u64::MAX {
            return explanation;
        }
        min_bytes = min_bytes.saturating_add(min_bytes.div_ceil(10));
        places = cut_short(&places, min_bytes);
    }
}

fn is_small_enough(explanation: &Explanation) -> bool {
    serde_json::to_vec(explanation).is_ok_and(|json| json.len() <= MAX_BYTES)
}

fn join_similar_names(places: &mut [Place], max_similar: usize) {
    let mut sizes_by_pattern: HashMap<String, BTreeMap<String, u64>> = HashMap::new();
    for place in places.iter() {
        for frame in place.path.iter().filter(|frame| frame.file.is_none()) {
            let sizes = sizes_by_pattern.entry(without_indices(&frame.name)).or_default();
            *sizes.entry(frame.name.clone()).or_default() += place.bytes;
        }
    }
    sizes_by_pattern.retain(|_, sizes| {
        let are_equal = sizes.values().min() == sizes.values().max();
        sizes.len() > max_similar || (sizes.len() >= MIN_EQUAL_NAMES && are_equal)
    });
    for frame in places.iter_mut().flat_map(|place| &mut place.path) {
        let pattern = without_indices(&frame.name);
        if frame.file.is_none() && sizes_by_pattern.contains_key(&pattern) {
            frame.name = pattern;
        }
    }
}

/// Ends each path at its last frame below which there are at least `min_bytes`.
fn cut_short(places: &[Place], min_bytes: u64) -> Vec<Place> {
    let mut bytes_below: HashMap<(Category, &[Frame]), u64> = HashMap::new();
    for place in places {
        for length in 1..=place.path.len() {
            *bytes_below.entry((place.category, &place.path[..length])).or_default() += place.bytes;
        }
    }
    let mut shortened = Vec::new();
    for Place { category, path, bytes } in places {
        let is_small = |&last: &usize| bytes_below[&(*category, &path[..=last])] < min_bytes;
        let mut kept = path.clone();
        if let Some(first_small) = (0..path.len()).find(is_small) {
            kept.truncate(first_small);
            kept.push(Frame::named(SMALLER_OWNERS));
        }
        shortened.push(Place { category: *category, path: kept, bytes: *bytes });
    }
    shortened
}

fn assemble(
    places: &[Place],
    own_lines: Option<&BTreeSet<&Frame>>,
    curve: &[CurvePoint],
) -> Explanation {
    let mut frames = own_lines.cloned().unwrap_or_default();
    frames.extend(places.iter().flat_map(|place| &place.path));
    let frames: Vec<Frame> = frames.into_iter().cloned().collect();

    let mut bytes_by_owner: BTreeMap<(Category, Vec<usize>), u64> = BTreeMap::new();
    for place in places.iter().filter(|place| place.bytes > 0) {
        let path = place.path.iter().filter_map(|frame| frames.binary_search(frame).ok()).collect();
        *bytes_by_owner.entry((place.category, path)).or_default() += place.bytes;
    }
    let owner = |((category, path), bytes)| Owner { category, path, bytes };
    Explanation {
        owners: bytes_by_owner.into_iter().map(owner).collect(),
        frames,
        has_every_line: own_lines.is_some(),
        curve: curve.to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weight(name: String, bytes: u64) -> Place {
        Place { category: Category::Weights, path: vec![Frame::named(name)], bytes }
    }

    fn names(explanation: &Explanation) -> Vec<&str> {
        explanation.frames.iter().map(|frame| frame.name.as_str()).collect()
    }

    #[test]
    fn many_layers_are_joined_and_a_few_are_not() {
        let many = (0..32).map(|index| weight(format!("layers.{index}.up"), 10));
        let few = (0..2).map(|index| weight(format!("heads.{index}"), 1));
        let explanation = explanation(many.chain(few).collect(), &[], Vec::new());
        assert_eq!(names(&explanation), ["heads.0", "heads.1", "layers.*.up"]);
        assert_eq!(explanation.total(), 322);
    }

    #[test]
    fn countless_owners_lose_the_smallest_names_but_no_byte() {
        let places = (1..=5000).map(|size| weight(format!("weight_{size}"), size * size)).collect();
        let explanation = explanation(places, &[], Vec::new());
        assert!(is_small_enough(&explanation));
        assert_eq!(explanation.total(), (1..=5000).map(|size| size * size).sum::<u64>());
        assert!(names(&explanation).contains(&"weight_5000"));
        assert!(names(&explanation).contains(&SMALLER_OWNERS));
    }
}
