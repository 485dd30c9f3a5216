//! Compression in independent pieces: gzip members and zstd frames can be joined end to end.

use std::io;

use bricksink_parquet::Codec;
use libdeflater::CompressionLvl;
use serde::{Deserialize, Serialize};

/// How a file is compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Compression {
    /// With gzip.
    #[serde(alias = "gz")]
    Gzip,
    /// With zstd.
    #[serde(alias = "zst")]
    Zstd,
    /// Not at all.
    None,
}

/// How hard compression tries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// The fastest level.
    #[default]
    BestSpeed,
    /// The codec's usual level.
    Normal,
    /// The smallest files that take no more memory than the workers have.
    BestCompression,
}

impl Compression {
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
            Self::None => "",
        }
    }

    pub(crate) fn for_parquet(self, level: Level) -> Codec {
        match self {
            Self::Gzip => Codec::Gzip(level.gzip().into()),
            Self::Zstd => Codec::Zstd(level.zstd()),
            Self::None => Codec::None,
        }
    }
}

impl Level {
    fn gzip(self) -> u8 {
        match self {
            Self::BestSpeed => 1,
            Self::Normal => 6,
            Self::BestCompression => 9,
        }
    }

    fn zstd(self) -> i32 {
        match self {
            Self::BestSpeed => 1,
            Self::Normal => 3,
            Self::BestCompression => 15,
        }
    }
}

pub(crate) struct Compressor {
    codec: Engine,
    output: Vec<u8>,
}

enum Engine {
    Gzip(libdeflater::Compressor),
    Zstd(zstd::bulk::Compressor<'static>),
    None,
}

impl Compressor {
    pub(crate) fn new(compression: Compression, level: Level) -> io::Result<Self> {
        let codec = match compression {
            Compression::Gzip => {
                let level = CompressionLvl::new(level.gzip().into()).unwrap_or_default();
                Engine::Gzip(libdeflater::Compressor::new(level))
            }
            Compression::Zstd => Engine::Zstd(zstd::bulk::Compressor::new(level.zstd())?),
            Compression::None => Engine::None,
        };
        Ok(Self { codec, output: Vec::new() })
    }

    pub(crate) fn compress<'a>(&'a mut self, plain: &'a [u8]) -> io::Result<&'a [u8]> {
        let Self { codec, output } = self;
        let written = match codec {
            Engine::Gzip(gzip) => {
                output.resize(output.len().max(gzip.gzip_compress_bound(plain.len())), 0);
                gzip.gzip_compress(plain, output).map_err(io::Error::other)?
            }
            Engine::Zstd(zstd) => {
                output.resize(output.len().max(zstd::zstd_safe::compress_bound(plain.len())), 0);
                zstd.compress_to_buffer(plain, &mut output[..])?
            }
            Engine::None => return Ok(plain),
        };
        Ok(&output[..written])
    }
}
