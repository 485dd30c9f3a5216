//! Where an export goes: stdout, or a file that has a temporary name until it is whole.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use bricksink_sink::{Context, Error, ErrorKind, Result};
use clap::ValueEnum;
use clap::parser::ValueSource;
use tempfile::NamedTempFile;

use super::{ExportFormat, ExportOptions};

pub(super) type Sink = Box<dyn Write + Send>;

/// Dropping it removes the temporary file.
pub(super) struct Output {
    pub(super) format: ExportFormat,
    file: Option<(NamedTempFile, PathBuf)>,
    overwrite: bool,
}

impl Output {
    pub(super) fn open(options: &ExportOptions) -> Result<(Self, Sink)> {
        let wrong = |message: String| Err(Error::new(ErrorKind::Settings, message));
        let path = options.out.as_deref().filter(|path| *path != Path::new("-"));
        let extension = path.and_then(Path::extension).map(|it| it.to_string_lossy());
        let of_name = extension.as_ref().and_then(|it| ExportFormat::from_str(it, true).ok());
        // A standing `format` is mostly meant for the inputs of loads.
        let is_flag = options.provenance.source("format") == ValueSource::CommandLine;
        let format =
            match (options.format.filter(|_| is_flag).or(of_name).or(options.format), extension) {
                (Some(format), _) => format,
                (None, None) => ExportFormat::Jsonl,
                (None, Some(extension)) => {
                    return wrong(format!(
                        ".{extension} names no format of ours; give --format jsonl, csv or parquet"
                    ));
                }
            };
        let mut output = Self { format, file: None, overwrite: options.overwrite };
        let Some(path) = path else {
            if format == ExportFormat::Parquet && io::stdout().is_terminal() {
                return wrong("Parquet is not for a terminal; name a file with --out".to_owned());
            }
            return Ok((output, Box::new(io::stdout())));
        };
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => {
                return wrong(format!("{} is not an ordinary file", path.display()));
            }
            Ok(_) if !options.overwrite => {
                return wrong(format!("{} exists; --overwrite replaces it", path.display()));
            }
            _ => {}
        }
        let created =
            temporary_beside(path).and_then(|file| Ok((file.as_file().try_clone()?, file)));
        let (sink, file) = created
            .or_fail(ErrorKind::Settings, format_args!("could not create {}", path.display()))?;
        output.file = Some((file, path.to_owned()));
        Ok((output, Box::new(sink)))
    }

    /// Gives the file its name, once its content is on disk.
    pub(super) fn publish(self) -> Result<()> {
        let Some((file, path)) = self.file else { return Ok(()) };
        let named = file.as_file().sync_all().and_then(|()| {
            Ok(if self.overwrite { file.persist(&path) } else { file.persist_noclobber(&path) }?)
        });
        named
            .map(drop)
            .or_fail(ErrorKind::Storage, format_args!("could not write {}", path.display()))
    }
}

/// A load of the folder passes over a name that starts with a period.
fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".bricksink-").suffix(".partial");
    // As any new file, or as the one that it replaces.
    #[cfg(unix)]
    builder.permissions(
        path.metadata()
            .map_or(std::os::unix::fs::PermissionsExt::from_mode(0o666), |it| it.permissions()),
    );
    builder.tempfile_in(std::path::absolute(path)?.parent().unwrap_or(path))
}
