use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub(crate) struct RunCommand {}

impl RunCommand {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        anyhow::bail!("not built yet")
    }
}
