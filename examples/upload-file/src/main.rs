//! `upload-file FILE /Volumes/c/s/v/folder` uploads a file, and lists the folder.

use std::error::Error;
use std::path::Path;

use bricksink_volumes::{IfExists, VolumePath, Volumes};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, file, folder] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: upload-file FILE /Volumes/c/s/v/folder".into());
    };
    let (file, folder) = (Path::new(file), folder.parse::<VolumePath>()?);
    let name = file.file_name().ok_or("FILE has no name")?.to_string_lossy();

    let volumes = Volumes::from_env()?;
    volumes.upload_file(file, &folder.join(&name)?, IfExists::Fail).await?;
    for entry in volumes.list(&folder).collect().await? {
        println!("{} has {} bytes", entry.path, entry.size);
    }
    Ok(())
}
