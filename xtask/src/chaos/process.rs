//! Starting a process, and killing it at a chosen moment.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use super::site::walk;

const POLL_INTERVAL: Duration = Duration::from_millis(1);
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// When to kill.
#[derive(Clone, Copy, Debug)]
pub(super) enum Moment {
    Never,
    /// Most time is spent waiting for the workspace, so this is where such kills land.
    After(Duration),
    /// At the nth change of the state folder. These land between one durable step and the next.
    AtChange(u32),
}

impl Moment {
    /// Moments tend to be later the more kills there have been, so that every run gets to its end.
    pub(super) fn draw(rng: &mut Rng, earlier_kills: u32) -> Self {
        if rng.u8(..3) == 0 {
            Self::After(Duration::from_millis(rng.u64(..100 + 90 * u64::from(earlier_kills))))
        } else {
            Self::AtChange(rng.u32(1..6 + 3 * earlier_kills))
        }
    }
}

/// A process that does not outlive this value.
pub(super) struct Running(Child);

impl Running {
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        command
            .spawn()
            .map(Self)
            .with_context(|| format!("could not start {:?}", command.get_program()))
    }

    pub(super) fn stdout(&mut self) -> Result<ChildStdout> {
        self.0.stdout.take().context("stdout is not piped")
    }

    /// Writes to its stdin in uneven pieces that end mid-record, as a live producer would.
    pub(super) fn feed(&mut self, input: Vec<u8>, mut rng: Rng) {
        let Some(mut stdin) = self.0.stdin.take() else { return };
        std::thread::spawn(move || {
            let mut rest = &input[..];
            while let Some(piece) = rest.split_off(..rng.usize(1..400).min(rest.len()))
                && !piece.is_empty()
                && stdin.write_all(piece).is_ok()
            {
                std::thread::sleep(Duration::from_millis(rng.u64(..30)));
            }
        });
    }

    /// The exit status, or `None` if the kill found the process alive.
    pub(super) fn end(mut self, moment: Moment, state: &Path) -> Result<Option<i32>> {
        let (started, mut seen, mut changes) = (Instant::now(), snapshot(state), 0);
        loop {
            if let Some(status) = self.0.try_wait()? {
                return status
                    .code()
                    .map(Some)
                    .with_context(|| format!("bricksink crashed: {status}"));
            }
            let is_due = match moment {
                Moment::Never => false,
                Moment::After(delay) => started.elapsed() >= delay,
                Moment::AtChange(nth) => {
                    changes += u32::from(std::mem::replace(&mut seen, snapshot(state)) != seen);
                    changes >= nth
                }
            };
            if is_due {
                self.0.kill()?;
                return Ok(self.0.wait()?.code());
            }
            ensure!(started.elapsed() < TIME_LIMIT, "bricksink did not end within {TIME_LIMIT:?}");
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // It may well have ended already.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn snapshot(folder: &Path) -> Vec<(PathBuf, u64)> {
    let files = walk(folder).filter(|entry| entry.file_type().is_file());
    files.map(|entry| (entry.path().into(), entry.metadata().map_or(0, |it| it.len()))).collect()
}
