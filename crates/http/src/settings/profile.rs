//! Profiles in `~/.databrickscfg`.

use std::io;
use std::path::Path;

use ini::{Ini, ParseOption};

use super::{Origin, Setting, Settings};
use crate::Error;

const OWN_SECTION: &str = "__settings__";

/// Reads the profile `name`, which must exist, or else the default one, which need not.
pub(super) fn read(file: &Path, name: Option<&str>) -> Result<Settings, Error> {
    let options = ParseOption { enabled_escape: false, ..ParseOption::default() };
    let unreadable = |why: &str| Error::settings(format!("cannot read {}: {why}", file.display()));
    let ini = match Ini::load_from_file_opt(file, options) {
        Ok(ini) => ini,
        Err(ini::Error::Io(error)) if error.kind() == io::ErrorKind::NotFound && name.is_none() => {
            return Ok(Settings::new());
        }
        Err(ini::Error::Io(error)) => return Err(unreadable(&error.to_string())),
        // The parser's own message can quote the line, and so a secret.
        Err(ini::Error::Parse(error)) => {
            return Err(unreadable(&format!("invalid INI syntax near line {}", error.line)));
        }
    };

    let chosen = name.or_else(|| ini.get_from(Some(OWN_SECTION), "default_profile"));
    let name = chosen.unwrap_or("DEFAULT");
    let mut settings = Settings::new();
    let Some(section) = ini.section(Some(name)) else {
        if chosen.is_none() {
            return Ok(settings);
        }
        let known: Vec<_> = ini.sections().flatten().filter(|it| *it != OWN_SECTION).collect();
        let (file, known) = (file.display(), known.join(", "));
        return Err(Error::settings(format!("{file} has no profile [{name}]; it has: {known}")));
    };
    let origin = Origin::Profile { name: name.to_owned(), file: file.to_owned() };
    for (key, value) in section {
        if let Some(setting) = Setting::ALL.iter().find(|it| it.key().eq_ignore_ascii_case(key)) {
            settings.set(*setting, value, origin.clone());
        }
    }
    Ok(settings)
}
