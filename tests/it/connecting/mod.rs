//! Connections, credentials, `check`, and the commands that read.
