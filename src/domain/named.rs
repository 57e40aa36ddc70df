//! Enums that people write by name, in specs, on the command line and in the database.

/// An enum with one canonical name per variant, and perhaps some aliases.
pub trait Named: Copy + 'static {
    /// What one of these is called in an error message.
    const WHAT: &'static str;
    const ALL: &'static [Self];

    /// The canonical name, then the aliases.
    fn spellings(self) -> &'static [&'static str];

    /// The variant with exactly this spelling.
    fn from_spelling(text: &str) -> Option<Self>;

    fn name(self) -> &'static str {
        self.spellings()[0]
    }

    fn names() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().map(|variant| variant.name())
    }

    /// Finds a variant by any of its spellings, ignoring case.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        // A large diff looks up millions of stored names, and those are exact.
        Self::from_spelling(text)
            .or_else(|| Self::ALL.iter().copied().find(|variant| variant.is_spelled(text)))
    }

    fn is_spelled(self, text: &str) -> bool {
        self.spellings().iter().any(|spelling| spelling.eq_ignore_ascii_case(text))
    }
}

/// Declares a [`Named`] enum that prints and serializes as its canonical name.
///
/// In `Mode as "mode" { Training = "training" | "train", }`, "mode" is for error messages,
/// "training" is the canonical name, and "train" is an alias.
macro_rules! named_enum {
    ($(#[$doc:meta])* $type:ident as $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $($spelling:literal)|+,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $crate::domain::named::Named for $type {
            const WHAT: &'static str = $what;
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn spellings(self) -> &'static [&'static str] {
                match self {
                    $(Self::$variant => &[$($spelling),+],)+
                }
            }

            fn from_spelling(text: &str) -> Option<Self> {
                match text {
                    $($($spelling)|+ => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::domain::named::Named::name(*self))
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error>
            where
                S: serde::Serializer,
            {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D>(deserializer: D) -> std::result::Result<Self, D::Error>
            where
                D: serde::Deserializer<'de>,
            {
                $crate::domain::named::deserialize(deserializer)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "enum": [$($($spelling),+),+] })
            }
        }
    };
}
pub(crate) use named_enum;

/// Reads any spelling of a variant. The error lists the valid names.
pub fn deserialize<'de, T: Named, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let text: String = serde::Deserialize::deserialize(deserializer)?;
    T::parse(&text).ok_or_else(|| {
        let names = T::names().collect::<Vec<_>>().join(", ");
        serde::de::Error::custom(format!("unknown {} `{text}`; use one of {names}", T::WHAT))
    })
}
