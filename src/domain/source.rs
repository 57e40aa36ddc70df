//! Where a value came from, as in "counted: the heap allocator".

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::named::{Named, named_enum};

named_enum! {
    /// How a value was obtained.
    Method as "method" {
        /// Read from a counter, which misses nothing.
        Counted = "counted",
        Timed = "timed",
        /// Calculated from the model's output.
        Computed = "computed",
        /// Calculated from other metrics.
        Derived = "derived",
        /// Read at intervals, so a brief peak can be missed.
        Polled = "polled",
        /// Given by another program, or by the user's model.
        Reported = "reported",
        /// Counted on the virtual GPU.
        Predicted = "predicted",
        /// Estimated for hardware that the case did not run on.
        Projected = "projected",
    }
}

/// A method, and the instrument or formula that it used. It is stored and printed as one string.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Source {
    /// Absent if stored text names no method that this version knows.
    method: Option<Method>,
    /// It holds no figure of the case, so that many measurements can share one source.
    detail: Cow<'static, str>,
}

impl Source {
    /// This allocates nothing, so a worker can call it while its heap is being counted.
    pub const fn new(method: Method, detail: &'static str) -> Self {
        Self { method: Some(method), detail: Cow::Borrowed(detail) }
    }

    /// For a detail that is only known at run time.
    pub fn owned(method: Method, detail: String) -> Self {
        Self { method: Some(method), detail: Cow::Owned(detail) }
    }

    pub fn method(&self) -> Option<Method> {
        self.method
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.method {
            Some(method) => write!(f, "{method}: {}", self.detail),
            None => f.write_str(&self.detail),
        }
    }
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        if let Some((name, detail)) = text.split_once(": ")
            && let Some(&method) = Method::ALL.iter().find(|method| method.name() == name)
        {
            return Self::owned(method, detail.into());
        }
        Self { method: None, detail: Cow::Owned(text) }
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_text_gives_its_method_and_prints_unchanged() {
        for (text, method) in [
            ("polled: NVML's figure: every 10 ms", Some(Method::Polled)),
            ("counted: the heap allocator", Some(Method::Counted)),
            ("guessed: by a later version", None),
            ("", None),
        ] {
            let source = Source::from(text.to_owned());
            assert_eq!(source.method(), method);
            assert_eq!(source.to_string(), text);
        }
    }
}
