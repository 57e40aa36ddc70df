//! Checks and escapes the names of repositories, revisions and files.

/// A name with one of these endings is taken for a missing file, and not looked up on the hub.
const MODEL_FILE_EXTENSIONS: [&str; 3] = [".json", ".gguf", ".safetensors"];

/// Whether `name` has the form of a hub id, such as `gpt2` or `Qwen/Qwen2.5-1.5B`.
pub fn is_repository_id(name: &str) -> bool {
    let lowercase = name.to_lowercase();
    if MODEL_FILE_EXTENSIONS.iter().any(|extension| lowercase.ends_with(extension)) {
        return false;
    }
    match name.split_once('/') {
        Some((owner, repository)) => is_id_part(owner) && is_id_part(repository),
        None => is_id_part(name),
    }
}

fn is_id_part(part: &str) -> bool {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    part.starts_with(|first: char| first.is_ascii_alphanumeric()) && part.chars().all(is_allowed)
}

/// Whether `path` stays inside any folder that it is joined to.
pub fn is_safe_relative_path(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

/// Makes `text` usable as one segment of a URL, or as a file name. `/` becomes `%2F`.
pub fn percent_encode(text: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_a_name_with_at_most_one_owner_and_no_file_extension() {
        for id in ["gpt2", "Qwen/Qwen2.5-1.5B"] {
            assert!(is_repository_id(id), "{id}");
        }
        for other in ["", "a/b/c", "./model", "/model", "a/", "my model", "a/model.GGUF"] {
            assert!(!is_repository_id(other), "{other}");
        }
    }

    #[test]
    fn a_path_that_could_leave_its_folder_is_not_safe() {
        assert!(is_safe_relative_path("refs/pr/1"));
        for path in ["", "/etc", "../up", "a/../b", "a//b"] {
            assert!(!is_safe_relative_path(path), "{path}");
        }
    }

    #[test]
    fn slashes_spaces_and_other_scripts_are_encoded() {
        assert_eq!(percent_encode("refs/pr 1-é.~"), "refs%2Fpr%201-%C3%A9.~");
    }
}
