use proptest::prelude::*;
use serde_json::{Value, json};

use super::places::{Field, is_secret_name};
use super::{MaskedMistake, Secrets};

fn masked_spec(text: &str) -> String {
    Secrets::of_spec(text, &[]).mask_spec(text)
}

/// The secrets of a spec that sets one variable.
fn secrets_with(value: &str) -> Secrets {
    Secrets::of_spec(&format!("env.A_TOKEN = {}", Value::from(value)), &[])
}

#[test]
fn a_name_is_judged_in_any_letter_case() {
    let secret =
        "HF_TOKEN hf_token Token WANDB_API_KEY apiKey KEY_2 aws_secret_id PGPASSWORD DB_PWD";
    for name in secret.split(' ') {
        assert!(is_secret_name(name), "{name}");
    }
    for name in "MAX_TOKENS TOKENIZERS_PARALLELISM HF_TOKEN_PATH MONKEY KEY_DIM PWD PATH".split(' ')
    {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn every_toml_spelling_is_masked_and_stays_valid() {
    for (spec, expected) in [
        ("env = { A_KEY = 'abc', N = 1 }", "env = { A_KEY = \"***\", N = 1 }"),
        ("[m.env]\n\"a_key\" = \"\\u0061bc\" # mine", "[m.env]\n\"a_key\" = \"***\" # mine"),
        ("\"\\u0065nv\".A_KEY = '''\na#\nb'''\nn = 1", "\"\\u0065nv\".A_KEY = \"***\"\nn = 1"),
        ("env.A_KEY = 0x1_F\nenv.B_KEY = true", "env.A_KEY = \"***\"\nenv.B_KEY = true"),
        ("[[sweep.env]]\nKEY = 'a'\n[[sweep.env]]\nKEY = 'b'", {
            "[[sweep.env]]\nKEY = \"***\"\n[[sweep.env]]\nKEY = \"***2\""
        }),
        ("# env = { A_KEY = 'old', N = 1 }", "# env = { A_KEY = '***', N = 1 }"),
        ("env.A_KEY = 'abcd' # or abcd", "env.A_KEY = \"***\" # or ***"),
        ("env.KEY = 'name'\nname = 1", "env.KEY = \"***\"\nname = 1"),
        (
            "env.KEY = '{k}'\nk = ['abcd', 'efgh']",
            "env.KEY = '{k}'\nk = [\"***k***\", \"***k.2***\"]",
        ),
        ("env.DB_PASSWORD = 83749201", "env.DB_PASSWORD = \"***\""),
        (
            "env.KEY = '{k}'\nk = [8, 83749201]\nn = 83749201",
            "env.KEY = '{k}'\nk = [8, \"***k***\"]\nn = 83749201",
        ),
        ("env.KEY = 'a-{mode}'\nmode = 'training'", "env.KEY = \"***\"\nmode = 'training'"),
        ("a = '--export=ALL,A_KEY=x,N=1'", "a = \"--export=ALL,A_KEY=***,N=1\""),
        ("endpoint = 'ada:pw@host:1'", "endpoint = \"ada:***@host:1\""),
    ] {
        assert_eq!(masked_spec(spec), expected);
        assert!(expected.parse::<toml::Table>().is_ok(), "{expected}");
        assert!(Secrets::of_spec(expected, &[]).is_empty(), "{expected}");
    }
}

#[test]
fn a_spec_without_secrets_keeps_every_byte() {
    let spec = "# The key: speed\nsort_key = 'loss'\nenv = { MAX_TOKENS = 5, A_KEY = '' }\n\
        argv = ['--pad_token=0', 'A_KEY=$B_KEY', 'img:1@sha256:0', 'http://h:{port}/@a']";
    assert_eq!(masked_spec(spec), spec);
}

#[test]
fn the_password_of_any_url_is_masked() {
    for (text, expected) in [
        ("at https://ada:pw@host/a@b, too", "at https://ada:***@host/a@b, too"),
        ("redis://:p@s:s@[::1]:1", "redis://:***@[::1]:1"),
        ("`socks5://ada:a/b#c@host`", "`socks5://ada:***@host`"),
        ("http://ada:#pw@host file://C:/a@b", "http://ada:***@host file://C:/a@b"),
        ("git+https://ghp_0123456789abcdefghij@host/a.git", "git+https://***@host/a.git"),
        (
            "jdbc:mysql://host/db?user=a&password=pw&n=1",
            "jdbc:mysql://host/db?user=a&password=***&n=1",
        ),
        ("postgres://ada:2024/pw@db x://ada:12#pw@h", "postgres://ada:***@db x://ada:***@h"),
        (
            "x://ada:/pw@h x://ada:?p@w@h http://ada:1/pw@h",
            "x://ada:***@h x://ada:***@h http://ada:***@h",
        ),
        (
            "http://h:80/a/@b http://a.org:80/b@1 x://h:1/?to=a@b",
            "http://h:80/a/@b http://a.org:80/b@1 x://h:1/?to=a@b",
        ),
        ("ssh://git@host:22/a http://host:80/@ada", "ssh://git@host:22/a http://host:80/@ada"),
    ] {
        assert_eq!(Secrets::default().mask_output(text), expected);
    }
}

#[test]
fn an_echo_is_masked_however_it_was_changed() {
    for (value, output, expected) in [
        ("long-secret", "xlong-secrety", "x***y"),
        ("test", "the latest test", "the latest ***"),
        ("1", "status 1", "status 1"),
        ("a\"b/c d", r#"{"t": "a\"b/c d"} a%22b%2Fc%20d"#, r#"{"t": "***"} ***"#),
        ("first line\nsecond line", "failed: second line", "failed: ***"),
        ("0123456789-{batch_size}", "0123456789-8", "***8"),
        (r#"a'b"c\d"#, r#"{'p': 'a\'b"c\\d'}"#, "{'p': '***'}"),
        ("a{{b}}c", "a{b}c", "***"),
        ("0123456789abcdef", "cut: 0123456789a, while sampling", "cut: ***, while sampling"),
        ("training-secret", "training is over", "training is over"),
    ] {
        assert_eq!(secrets_with(value).mask_output(output), expected);
    }
    let rest = " ".repeat(64 << 10);
    let log = secrets_with("0123456789abcdef").mask_output(&format!("6789abcdef{rest}"));
    assert!(log == format!("***{rest}"));
}

#[test]
fn an_argument_is_numbered_after_the_spec() {
    let overrides = ["m.1.env = { A_KEY='b' }".to_owned(), "m.url=ftp://a:pw@h".to_owned()];
    let secrets = Secrets::of_spec("env.A_KEY = 'a'", &overrides);
    let expected = ["m.1.env = { A_KEY=\"***2\" }", "m.url=ftp://a:***@h"];
    assert_eq!(secrets.mask_arguments(&overrides), expected);
}

#[test]
fn a_mistake_is_still_pointed_at() {
    for (spec, expected) in [
        ("env = { A_KEY = hunter two, n = ? }", "env = { A_KEY = ***, n = ? }"),
        ("A_KEY = “hunter, two”\nn = ?", "A_KEY = “***”\nn = ?"),
        ("A_KEY = \"hunter, two\nn = ?", "A_KEY = \"***\nn = ?"),
        ("env = {\"A_KEY\": \"hunter\"} ?", "env = {\"A_KEY\": \"***\"} ?"),
        ("env.A_KEY = '''\nhunter\n'''\nn = '?'", "env.A_KEY = \"***\"\n\n\nn = '?'"),
        ("evn.A_KEY = 'hunter'\nn = '?'", "evn.A_KEY = '***'\nn = '?'"),
    ] {
        let start = spec.find('?').unwrap();
        let masked = MaskedMistake::new(spec, &[], Some(start..start + 1));
        assert_eq!(masked.text, expected);
        assert_eq!(&masked.text[masked.span.unwrap()], "?");
    }
}

#[test]
fn the_digest_follows_the_values_their_order_and_the_experiment() {
    let digest = |spec, experiment| Secrets::of_spec(spec, &[]).digest(experiment);
    let first = digest("env = [{ KEY = 'a' }, { KEY = 'b' }]", "e");
    assert_eq!(first, digest("n = 1\nenv = [{ KEY = \"a\" }, { KEY = \"b\" }]", "e"));
    assert_ne!(first, digest("env = [{ KEY = 'b' }, { KEY = 'a' }]", "e"));
    assert_ne!(first, digest("env = [{ KEY = 'a' }, { KEY = 'c' }]", "e"));
    assert_ne!(first, digest("env = [{ KEY = 'a' }, { KEY = 'b' }]", "f"));
}

/// Pieces that the scanners give a meaning to.
const TRICKY_TEXT: &str = "(A_KEY|env|url|://|[=:@/?&#{}\"'“”,. \n\\\\é]|abcd|'''){0,14}";

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn different_params_stay_different(one in TRICKY_TEXT, other in TRICKY_TEXT) {
        let values = [&one, &other].map(|text| json!({ "env": { "A_KEY": text } }));
        let arguments = [&one, &other].map(|text| json!({ "argv": [format!("x://u:{text}@h")] }));
        for pair in [values, arguments] {
            let spec = toml::to_string(&json!({ "sweep": pair })).unwrap();
            let secrets = Secrets::of_spec(&spec, &[]);
            let [first, second] = pair.map(|value| secrets.mask_value(Field::default(), &value));
            prop_assert_eq!(first == second, one == other);
            prop_assert!(secrets.mask_spec(&spec).parse::<toml::Table>().is_ok());
        }
    }

    #[test]
    fn a_span_stays_within_any_text(text in TRICKY_TEXT, start in 0..40usize) {
        let start = text.floor_char_boundary(start);
        let overrides = [text.clone()];
        let masked = MaskedMistake::new(&text, &overrides, Some(start..text.len()));
        prop_assert!(masked.text.get(masked.span.unwrap()).is_some());
        prop_assert_eq!(masked.text.matches('\n').count(), text.matches('\n').count());
    }
}
