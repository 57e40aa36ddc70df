//! Which redirects stay on the hub, and so may be followed with the user's token.

use ureq::http::Uri;

/// The URL that `location` leads to from `url`. Absent if that is on another host or port, or
/// leaves HTTPS. It keeps any user name and password that `url` has.
pub fn within_hub(url: &str, location: &str) -> Option<String> {
    let from: Uri = url.parse().ok()?;
    let scheme = from.scheme_str()?;
    let authority = from.authority()?;
    let absolute = if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{authority}{location}")
    } else if location.split(['/', '?']).next()?.contains(':') {
        location.to_owned()
    } else {
        let (folder, _) = from.path().rsplit_once('/')?;
        format!("{scheme}://{authority}{folder}/{location}")
    };

    let to: Uri = absolute.parse().ok()?;
    let new_scheme = to.scheme_str()?;
    let is_same_service = new_scheme == scheme && port(&to) == port(&from);
    let is_upgrade = new_scheme == "https" && from.port().is_none() && to.port().is_none();
    if !to.host()?.eq_ignore_ascii_case(from.host()?) || !(is_same_service || is_upgrade) {
        return None;
    }
    Some(format!("{new_scheme}://{authority}{}", to.path_and_query()?))
}

fn port(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_is_followed_only_to_the_same_host_and_port() {
        let follow = |location| within_hub("https://hub.test/old/file", location);
        for location in [
            "/new?a=b",
            "//hub.test/new?a=b",
            "https://HUB.test/new?a=b",
            "https://hub.test:443/new?a=b",
        ] {
            assert_eq!(follow(location).as_deref(), Some("https://hub.test/new?a=b"), "{location}");
        }
        assert_eq!(follow("other").as_deref(), Some("https://hub.test/old/other"));
        for location in [
            "//storage.test/new",
            "https://hub.test.storage.test/new",
            "https://hub.test@storage.test/new",
            "https://hub.test:8443/new",
            "http://hub.test/new",
        ] {
            assert_eq!(follow(location), None, "{location}");
        }
    }

    #[test]
    fn a_redirect_may_lead_from_http_to_https() {
        let upgraded = within_hub("http://me:pw@hub.test/file", "https://hub.test/file");
        assert_eq!(upgraded.as_deref(), Some("https://me:pw@hub.test/file"));
    }
}
