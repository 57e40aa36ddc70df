use super::*;
use crate::domain::explanation::{LineDigests, Owner};

/// A program with a line for each letter of `code`, whose text that letter stands for.
/// A capital has the shape of its small letter, and the digits make up one statement.
/// An owner's path is given in such letters.
fn program(code: &str, owners: &[(&str, u64)]) -> Explanation {
    let frame = |(index, letter): (usize, char)| Frame {
        name: "forward".into(),
        file: Some("model.py".into()),
        line: Some(index as u32 + 1),
        digests: Some(LineDigests {
            line: letter.into(),
            shape: letter.to_ascii_lowercase().into(),
            statement: if letter.is_ascii_digit() { 0 } else { letter.into() },
        }),
    };
    let frames: Vec<Frame> = code.chars().enumerate().filter(|it| it.1 != ' ').map(frame).collect();
    let position = |letter: char| frames.iter().position(|it| letter_of(it) == Some(letter));
    let owner = |&(path, bytes): &(&str, u64)| Owner {
        category: if path.is_empty() { Category::Backward } else { Category::Forward },
        path: path.chars().filter_map(position).collect(),
        bytes,
    };
    let owners = owners.iter().map(owner).collect();
    Explanation { owners, frames, has_every_line: true, curve: Vec::new() }
}

fn letter_of(frame: &Frame) -> Option<char> {
    char::from_u32(frame.digests?.line)
}

fn changes(base: &Explanation, new: &Explanation) -> Vec<String> {
    let owners = changed_owners(base, new);
    let total: i64 = owners.iter().map(|owner| owner.change).sum();
    assert_eq!(total, new.total() as i64 - base.total() as i64);
    let describe = |owner: ChangedOwner| {
        let name = owner.frame.map_or(owner.category.to_string(), |frame| {
            letter_of(&frame).map_or(frame.name, String::from)
        });
        let novelty = owner.novelty.map(|novelty| format!(" {novelty}")).unwrap_or_default();
        format!("{:+} {name}{novelty}", owner.change)
    };
    owners.into_iter().map(describe).collect()
}

#[test]
fn code_that_only_moves_or_is_laid_out_anew_is_unchanged() {
    let base = program("abc", &[("a", 10), ("b", 20), ("c", 30)]);
    for new in [
        program("  a bc", &[("a", 10), ("b", 20), ("c", 30)]),
        program("cab", &[("a", 10), ("b", 20), ("c", 30)]),
        program("axc", &[("a", 10), ("x", 20), ("c", 30)]),
        program("axyc", &[("a", 10), ("x", 5), ("y", 15), ("c", 30)]),
    ] {
        assert_eq!(changes(&base, &new), [""; 0]);
    }
}

#[test]
fn a_new_line_comes_before_what_it_causes_elsewhere() {
    let base = program("ab", &[("b", 20), ("", 50)]);
    let new = program("anb", &[("a", 9), ("n", 4), ("b", 20), ("", 80)]);
    assert_eq!(changes(&base, &new), ["+4 n new", "+30 backward pass", "+9 a"]);
}

#[test]
fn a_new_line_that_holds_next_to_nothing_does_not_lead() {
    let base = program("a", &[("a", 1000)]);
    let new = program("an", &[("a", 2000), ("n", 1)]);
    assert_eq!(changes(&base, &new), ["+1000 a", "+1 n new"]);
}

#[test]
fn a_new_line_is_told_from_its_renamed_or_reformatted_neighbours() {
    let base = program("ab", &[("a", 16), ("b", 16)]);
    let renamed = program("AnB", &[("A", 16), ("n", 16), ("B", 16)]);
    assert_eq!(changes(&base, &renamed), ["+16 n new"]);
    let reformatted = program("234n", &[("2", 2), ("3", 2), ("4", 2), ("n", 4)]);
    assert_eq!(changes(&program("1", &[("1", 6)]), &reformatted), ["+4 n new"]);
}

#[test]
fn a_copy_of_a_line_is_new_in_the_function_that_did_not_have_it() {
    let base = program("a", &[("a", 16)]);
    let mut new = program("aa", &[("a", 16)]);
    new.frames[0].name = "decode".into();
    new.owners.push(Owner { category: Category::Forward, path: vec![1], bytes: 16 });
    assert_eq!(changed_owners(&base, &new)[0].frame.as_ref().unwrap().name, "decode");
}

#[test]
fn an_edited_line_shows_only_what_it_adds() {
    let base = program("abcd", &[("b", 20), ("d", 3)]);
    let new = program("axc", &[("x", 50)]);
    assert_eq!(changes(&base, &new), ["+30 x edited", "-3 d removed"]);
}

#[test]
fn a_new_call_of_old_code_is_named_but_a_new_wrapper_is_not() {
    let base = program("ah", &[("ah", 10)]);
    assert_eq!(changes(&base, &program("anh", &[("ah", 10), ("nh", 10)])), ["+10 n new"]);
    assert_eq!(changes(&base, &program("wah", &[("wah", 12)])), ["+2 h"]);
}

#[test]
fn names_match_whether_or_not_a_side_has_joined_them() {
    let weights = |names: &[(&str, u64)]| {
        let mut explanation = program("", &[]);
        for (index, &(name, bytes)) in names.iter().enumerate() {
            explanation.frames.push(Frame::named(name));
            explanation.owners.push(Owner {
                category: Category::Weights,
                path: vec![index],
                bytes,
            });
        }
        explanation
    };
    let base = weights(&[("layers.0.up", 5), ("layers.1.up", 5)]);
    let new = weights(&[("layers.*.up", 45), ("head", 2)]);
    assert_eq!(changes(&base, &new), ["+2 head new", "+35 layers.*.up"]);
}
