//! Records posted over HTTP.
