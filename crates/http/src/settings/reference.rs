//! How a setting names the place of a secret.

/// A setting's value of the form `@Kind(...)`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reference<'a> {
    Variable(&'a str),
    File(&'a str),
    KeyVault {
        vault: &'a str,
        name: &'a str,
    },
    /// It must not be sent as if it were the secret, nor be quoted in case it is.
    Malformed,
}

impl<'a> Reference<'a> {
    /// `None` for text that stands for itself.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (kind, rest) = text.strip_prefix('@')?.split_once('(')?;
        let inside = rest.strip_suffix(')').map(str::trim).filter(|it| !it.is_empty());
        let reference = inside.and_then(|inside| match &*kind.trim().to_ascii_lowercase() {
            "env" => Some(Self::Variable(inside)),
            "file" => Some(Self::File(inside)),
            "keyvault" => {
                let (vault, name) = inside.split_once(';')?;
                let (vault, name) = (vault.trim(), name.trim());
                // With no name, the request would list the vault's secrets.
                (!name.is_empty()).then_some(Self::KeyVault { vault, name })
            }
            _ => None,
        });
        Some(reference.unwrap_or(Self::Malformed))
    }
}
