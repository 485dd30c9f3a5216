//! The files of `--as-is`, and the names that they keep.

use std::path::{Component, Path, PathBuf};

use bricksink_sink::{Context, Error, ErrorKind, Result};
use bricksink_sink_files::{Template, WholeFile};
use bricksink_source::expand;
use bricksink_volumes::VolumePath;

/// A file keeps its path below the folder that was named, or below the fixed start of a glob.
pub(super) fn find(
    inputs: &[String],
    to: &VolumePath,
    partition: &Template,
) -> Result<Vec<WholeFile>> {
    if inputs.is_empty() || inputs.iter().any(|input| input == "-") {
        return Err(Error::new(
            ErrorKind::Settings,
            "--as-is uploads files, so name some; stdin is none",
        ));
    }
    let mut files = Vec::new();
    for input in inputs {
        let (base, paths) = (base_of(Path::new(input)), expand(std::slice::from_ref(input)));
        for path in paths.or_fail(ErrorKind::Settings, "could not find the input")? {
            let name = name_below(&base, &path)?;
            files.push(WholeFile::new(path, to, partition, &name)?);
        }
    }
    Ok(files)
}

fn base_of(input: &Path) -> PathBuf {
    if input.is_dir() {
        return input.to_owned();
    }
    let is_fixed = |part: &Component| {
        input.exists() || !part.as_os_str().to_string_lossy().contains(['*', '?', '['])
    };
    input.parent().unwrap_or(input).components().take_while(is_fixed).collect()
}

fn name_below(base: &Path, path: &Path) -> Result<String> {
    // A glob's matches lack the `./` that its pattern starts with.
    let counts = |part: &Component| *part != Component::CurDir;
    let below = path.components().filter(counts).skip(base.components().filter(counts).count());
    let parts: Option<Vec<_>> = below.map(|part| part.as_os_str().to_str()).collect();
    let unfit =
        || Error::new(ErrorKind::Settings, format!("the name of {} is not UTF-8", path.display()));
    Ok(parts.ok_or_else(unfit)?.join("/"))
}
