//! From the local disk to the volume.

mod as_is;
mod courier;
mod failed;
mod forwarder;
mod misfits;

use std::path::Path;

use bricksink_http::Disposition;
use bricksink_sink::{Error, ErrorKind, Result};
use bricksink_volumes::{ErrorKind as VolumeErrorKind, IfExists, VolumePath, Volumes};

pub use self::as_is::{WholeFile, upload_as_is};
pub use self::failed::{FailedFile, FailedFiles};
pub(crate) use self::forwarder::Forwarder;

/// Enough to hide the round trips of small files.
const PARALLEL_UPLOADS: usize = 8;

/// Uploads a file under its random name, where any file that is found can only be its own earlier
/// upload. That one stays untouched unless it has another size, as a cut-off one would.
async fn upload_once(volumes: &Volumes, file: &Path, to: &VolumePath) -> Result<()> {
    let taken = match volumes.upload_file(file, to, IfExists::Fail).await {
        Err(error) if error.kind() == VolumeErrorKind::AlreadyExists => error,
        uploaded => return uploaded.map_err(failure),
    };
    // The conflict may also be with a file that is where a folder of the path should be.
    let found = volumes.stat(to).await.map_err(failure)?.ok_or_else(|| failure(taken))?;
    let size = tokio::fs::metadata(file).await.ok().map(|file| file.len());
    if found.size.is_none() || found.size == size {
        return Ok(());
    }
    volumes.upload_file(file, to, IfExists::Overwrite).await.map_err(failure)
}

/// An unknown outcome can be waited out too, since an upload is safe to repeat.
fn failure(cause: bricksink_volumes::Error) -> Error {
    let kind = match (cause.kind(), cause.disposition()) {
        (VolumeErrorKind::LocalFile, _) => ErrorKind::Storage,
        (_, Disposition::Permanent) => ErrorKind::Refused,
        _ => ErrorKind::Transient,
    };
    Error::new(kind, "could not upload a file").with_cause(cause)
}

#[cfg(test)]
mod tests {
    use bricksink_http::testing::{Reply, ScriptedServer};

    use super::*;

    const URL: &str = "/api/2.0/fs/files/Volumes/c/s/v/f";

    /// Uploads five bytes to a name that is taken, and of which a look gives `found`.
    async fn upload_to_taken_name(server: &ScriptedServer, found: Reply) -> Result<()> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "12345").unwrap();
        let conflict = Reply::error(409, "ALREADY_EXISTS", "taken");
        server
            .expect(format!("PUT {URL}?overwrite=false"), conflict)
            .expect(format!("HEAD {URL}"), found);
        upload_once(
            &Volumes::new(server.client()),
            file.path(),
            &"/Volumes/c/s/v/f".parse().unwrap(),
        )
        .await
    }

    #[tokio::test]
    async fn an_earlier_upload_is_left_alone() {
        let server = ScriptedServer::start().await;
        upload_to_taken_name(&server, Reply::status(200).with_body("12345")).await.unwrap();
    }

    #[tokio::test]
    async fn a_cut_off_upload_is_replaced() {
        let server = ScriptedServer::start().await;
        server.expect(format!("PUT {URL}?overwrite=true"), Reply::status(204));
        upload_to_taken_name(&server, Reply::status(200).with_body("12")).await.unwrap();
        assert_eq!(server.received()[2].body, "12345");
    }

    #[tokio::test]
    async fn a_conflict_without_a_file_is_no_success() {
        let server = ScriptedServer::start().await;
        let error = upload_to_taken_name(&server, Reply::status(404)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Refused);
    }
}
