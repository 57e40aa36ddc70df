//! `{placeholders}` in a command's arguments. `{{` and `}}` are braces.

/// Fails with the name that `value` does not know, or with what else is wrong.
pub fn fill(template: &str, value: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some(at) = rest.find(['{', '}']) {
        let (before, from) = rest.split_at(at);
        filled.push_str(before);
        rest = match from.split_once('}') {
            _ if from.starts_with("{{") || from.starts_with("}}") => {
                filled.push_str(&from[..1]);
                &from[2..]
            }
            Some((open, after)) if !open.is_empty() => {
                let name = &open[1..];
                let unknown = || {
                    format!(
                        "`{{{name:.40}}}` is neither a param nor batch_size, precision, mode or device; write `{{{{` for a brace"
                    )
                };
                filled.push_str(&value(name).ok_or_else(unknown)?);
                after
            }
            _ => {
                return Err(format!("a `{}` stands alone; write it twice for a brace", &from[..1]));
            }
        };
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_replaced_once_and_braces_can_be_written() {
        let fill = |template| fill(template, |name| (name == "a").then(|| "{b}".into()));
        assert_eq!(fill("é{a} {{a}} {{{a}}}").unwrap(), "é{b} {a} {{b}}");
        assert!(fill("{b}").unwrap_err().contains("`{b}` is neither"));
        assert!(fill("{a").unwrap_err().contains("`{` stands alone"));
        assert!(fill("a}").unwrap_err().contains("`}` stands alone"));
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_text_survives_doubling_its_braces(text in "[a{}é ]{0,12}") {
            assert_eq!(fill(&text.replace('{', "{{").replace('}', "}}"), |_| None), Ok(text));
        }
    }
}
