use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::Error;

/// The scheme, name and port of a server that may be given credentials.
///
/// A bare name means `https://`. A path or query, as in an address copied from the browser, is
/// dropped. Plain `http://` is allowed to loopback only.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Host(Url);

impl Host {
    /// The name or IP address alone.
    pub fn name(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// Whether connections use TLS.
    pub fn is_tls(&self) -> bool {
        self.0.scheme() == "https"
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // The text is not quoted in errors: it may hold a password, or be a misplaced token.
        let invalid = |why: &str| Error::settings(format!("the address {why}"));
        let text = text.trim();
        let url =
            if text.contains("://") { text.parse() } else { format!("https://{text}").parse() };
        let mut url: Url = url.map_err(|error| invalid(&format!("is not a URL ({error})")))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("must not hold a user name or password"));
        }
        let is_loopback = match url.host() {
            Some(url::Host::Domain(name)) => name == "localhost",
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback) {
            return Err(invalid("must start with https:// (http:// is for loopback only)"));
        }
        url.set_path("");
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self(url))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
