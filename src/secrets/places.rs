//! Recognizes a secret by where it stands: in a variable with a telling name, or in a URL.

use std::ops::Range;

pub const MASK: &str = "***";

/// A name is a secret's if it has one of these anywhere.
const SECRET_PARTS: [&str; 5] = ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"];
/// Or if it ends in one of these. So `HF_TOKEN` is, and `MAX_TOKENS` is not.
const SECRET_ENDINGS: [&str; 9] =
    ["TOKEN", "_KEY", "APIKEY", "ACCESSKEY", "PRIVATEKEY", "_PASS", "_PWD", "_PAT", "_AUTH"];
/// A param or variable whose name ends like this may hold a URL that lacks its scheme.
const ADDRESS_ENDINGS: [&str; 4] = ["ENDPOINT", "HOST", "PROXY", "URL"];
/// A URL's user name of this length is a token, as in a git remote.
const MIN_TOKEN_AS_USER_BYTES: usize = 20;
const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

/// The key under which a value stands, in a spec or in a model's params.
#[derive(Clone, Copy, Default)]
pub struct Field<'a> {
    pub name: &'a str,
    /// Whether it is in an `env` table.
    pub is_variable: bool,
}

impl<'a> Field<'a> {
    pub fn param(name: &'a str) -> Self {
        Self { name, is_variable: false }
    }

    pub fn variable(name: &'a str) -> Self {
        Self { name, is_variable: true }
    }

    /// The field of one entry, if this field holds a table.
    pub fn entry<'b>(self, name: &'b str) -> Field<'b> {
        Field { name, is_variable: self.name == "env" }
    }

    pub fn is_secret(self) -> bool {
        self.is_variable && is_secret_name(self.name)
    }
}

/// A part of a text in which a secret would stand.
pub struct Place {
    pub range: Range<usize>,
    /// Whose secret it is: a variable's name, or a URL's `user@host`.
    pub owner: String,
}

impl Place {
    /// The secret that stands here. There is none if it is masked already, or comes from a param.
    pub fn secret<'a>(&self, text: &'a str) -> Option<&'a str> {
        let value = &text[self.range.clone()];
        let is_placeholder = placeholders(value).any(|name| value.len() == name.len() + 2);
        if value.trim().is_empty() || is_mask(value) || is_placeholder { None } else { Some(value) }
    }
}

/// In any letter case, and whatever number follows, as in `api_key_2`.
pub fn is_secret_name(name: &str) -> bool {
    let name = format!("_{}", name.to_uppercase().replace(['-', '.'], "_"));
    let stem = name.trim_end_matches(|last: char| last == '_' || last.is_ascii_digit());
    // `PWD` alone is the working folder.
    stem != "_PWD"
        && (SECRET_PARTS.iter().any(|part| stem.contains(part))
            || SECRET_ENDINGS.iter().any(|ending| stem.ends_with(ending)))
}

fn is_address_name(name: &str) -> bool {
    let name = name.to_uppercase();
    ADDRESS_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether the value is like `***`, `***2` or `***HF_TOKEN***`.
pub fn is_mask(value: &str) -> bool {
    value.strip_prefix(MASK).is_some_and(|rest| is_digits(rest) || rest.ends_with(MASK))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The name in each `{placeholder}`.
pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.filter(|name| !name.is_empty() && name.chars().all(is_name_character))
}

/// Whether a shell would fill the value in, as for `$HF_TOKEN`.
fn is_shell_variable(value: &str) -> bool {
    let Some(name) = value.strip_prefix('$') else { return false };
    name.starts_with(['{', '(']) || name.chars().all(|it| it.is_ascii_uppercase() || it == '_')
}

/// The places in a value of the spec.
pub fn in_field(field: Field, text: &str) -> Vec<Place> {
    let mut places = Vec::new();
    if field.is_secret() {
        places.push(Place { range: 0..text.len(), owner: field.name.into() });
    }
    if is_address_name(field.name) && !text.contains("://") {
        places.extend(in_user_info(text, 0));
    }
    places.extend(in_urls(text));
    places.extend(in_shell_assignments(text));
    places
}

/// The passwords of all URLs in a text: `https://user:password@host/?token=value` has two.
pub fn in_urls(text: &str) -> Vec<Place> {
    let mut places = Vec::new();
    let mut scanned_to = 0;
    for (index, separator) in text.match_indices("://") {
        let start = index + separator.len();
        places.extend(in_user_info(text, start));
        // One URL can hold another, whose query is then scanned already.
        if start < scanned_to {
            continue;
        }
        let url = rest_of_url(&text[start..]);
        scanned_to = start + url.len();
        for (offset, _) in url.match_indices(['?', '&', ';']) {
            let pair = url[offset + 1..].split(['?', '&', ';', '#', '\'']).next();
            if let Some((name, value)) = pair.unwrap_or_default().split_once('=')
                && is_secret_name(name)
            {
                let value_start = start + offset + 1 + name.len() + 1;
                places.push(Place {
                    range: value_start..value_start + value.len(),
                    owner: name.into(),
                });
            }
        }
    }
    places.retain(|place| !is_shell_variable(&text[place.range.clone()]));
    places
}

fn rest_of_url(text: &str) -> &str {
    /// This keeps a text with very many URLs and no space from taking quadratic time.
    const MAX_URL_BYTES: usize = 8 << 10;
    let text = &text[..text.floor_char_boundary(MAX_URL_BYTES)];
    text.split(|it: char| it.is_whitespace() || it == '"').next().unwrap_or_default()
}

/// The secrets in the `user:password@host` that begins at `start`, if one does.
fn in_user_info(text: &str, start: usize) -> Vec<Place> {
    let url = rest_of_url(&text[start..]);
    let Some(at_sign) = end_of_user_info(url, is_web_scheme(&text[..start])) else {
        return Vec::new();
    };
    let host = url[at_sign + 1..].split(['/', '?', '#', ':', '\'']).next().unwrap_or_default();
    let mut user = url[..at_sign].split(':').next().unwrap_or_default();
    let password_start = user.len() + 1;

    let mut places = Vec::new();
    if user.len() >= MIN_TOKEN_AS_USER_BYTES {
        places.push(Place { range: start..start + user.len(), owner: format!("@{host}") });
        user = MASK;
    }
    if password_start < at_sign {
        let range = start + password_start..start + at_sign;
        places.push(Place { range, owner: format!("{user}@{host}") });
    }
    places
}

/// Whether the text ends with a scheme whose paths often have an `@`, or with none.
fn is_web_scheme(text: &str) -> bool {
    let Some(scheme) = text.strip_suffix("://") else { return true };
    ["http", "https", "docker", "oci"].iter().any(|name| scheme.ends_with(name))
}

/// The position of the `@` before the host. `url` begins after the scheme.
fn end_of_user_info(url: &str, is_web: bool) -> Option<usize> {
    let authority = url.split(['/', '?', '#']).next()?;
    if let Some(at_sign) = authority.rfind('@') {
        return Some(at_sign);
    }
    // People forget to encode a `/`, `?` or `#` in a password. What comes before it is then no port.
    let (host, port) = authority.split_once(':')?;
    let at_sign = url.find('@')?;
    let path = &url[authority.len()..at_sign];
    let is_port = port.starts_with(['{', '$'])
        || (port.parse::<u16>().is_ok() && is_path_of_a_host(host, path, is_web));
    let is_drive_letter = host.len() == 1 && port.is_empty();
    if is_port || is_drive_letter || host.starts_with('[') {
        return None;
    }
    let rest = url[at_sign..].split(['/', '?', '#']).next()?;
    Some(at_sign + rest.rfind('@')?)
}

/// Tells `host:8080/path/@scope` from `ada:2024/word@host`. `path` is what stands between the
/// number and the `@`.
fn is_path_of_a_host(host: &str, path: &str, is_web: bool) -> bool {
    let is_query = path.contains(['?', ';']) && path.contains('=');
    let is_surely_a_host = host.contains('.') || host == "localhost";
    let has_folders = path.matches('/').count() > 1;
    is_query || path.ends_with('/') || (is_web && (is_surely_a_host || has_folders))
}

/// The values in words such as `HF_TOKEN=value`, which `env`, a shell or `sbatch` would take for
/// variables. The name has to be in capitals, so `--pad_token=0` is none.
fn in_shell_assignments(text: &str) -> Vec<Place> {
    let mut places = Vec::new();
    for (index, _) in text.match_indices('=') {
        let name = name_at_end(&text[..index]);
        if !is_secret_name(name) || name.contains(char::is_lowercase) {
            continue;
        }
        let range = assigned_value(text, index + 1, &[' ', '\t', ',', ';', '&', '"', '\'']);
        if !is_shell_variable(&text[range.clone()]) {
            places.push(Place { range, owner: name.into() });
        }
    }
    places
}

/// The places in text that was meant as TOML, but cannot be parsed or is in a comment. This errs
/// on the side of masking: any `name = value` counts, in an `env` table or not.
pub fn in_unparsed(text: &str) -> Vec<Place> {
    let mut places = in_urls(text);
    for (index, separator) in text.match_indices(['=', ':']) {
        let key = text[..index].trim_end_matches([' ', '\t']);
        // A colon is common in prose, so it counts only as JSON has it.
        if separator == ":" && !key.ends_with(QUOTES) {
            continue;
        }
        let name = name_at_end(key.trim_end_matches(QUOTES));
        let start = text.len() - text[index + 1..].trim_start_matches([' ', '\t']).len();
        if is_secret_name(name) {
            let range = assigned_value(text, start, &[',', '}']);
            places.push(Place { range, owner: name.into() });
        } else if is_address_name(name) {
            let address = assigned_value(text, start, &[',', '}']);
            if !text[address.clone()].contains("://") {
                places.extend(in_user_info(text, address.start));
            }
        }
    }
    places
}

fn name_at_end(text: &str) -> &str {
    &text[text.trim_end_matches(is_name_character).len()..]
}

/// The value that begins at `start`, without its quotes. It ends with its line, or at one of
/// `terminators` outside quotes.
fn assigned_value(text: &str, start: usize, terminators: &[char]) -> Range<usize> {
    let rest = &text[start..];
    for delimiter in ["\"\"\"", "'''"] {
        if let Some(content) = rest.strip_prefix(delimiter) {
            let start = start + delimiter.len();
            return start..start + content.find(delimiter).unwrap_or(content.len());
        }
    }
    let line = rest.lines().next().unwrap_or_default();
    let closing_quote = closing_quote(line);
    let length = match line[closing_quote..].find(terminators) {
        Some(offset) => closing_quote + offset,
        None => line.len(),
    };
    let value = line[..length].trim_end().trim_end_matches(QUOTES);
    let unquoted = value.trim_start_matches(QUOTES);
    start + value.len() - unquoted.len()..start + value.len()
}

/// The position of the quote that closes the one with which the line starts. It is 0 if the line
/// starts with none, and the line's end if none closes it.
fn closing_quote(line: &str) -> usize {
    let Some(opening) = line.chars().next().filter(|first| QUOTES.contains(first)) else {
        return 0;
    };
    let closing = match opening {
        '“' => '”',
        '‘' => '’',
        straight => straight,
    };
    let mut is_escaped = false;
    for (index, character) in line.char_indices().skip(1) {
        if character == closing && !is_escaped {
            return index;
        }
        is_escaped = opening == '"' && character == '\\' && !is_escaped;
    }
    line.len()
}
