//! `bricksink export` and `bricksink edit`.

use bricksink_service::{Control, EditOptions, ExportOptions};

use crate::exit::Exit;
use crate::supervise::Signals;
use crate::terminal::counted;

pub(super) async fn export(options: &ExportOptions) -> anyhow::Result<Exit> {
    let (control, mut signals) = (Control::default(), Signals::new()?);
    // The first signal leaves time to remove what is half written.
    let interrupted = async {
        signals.next().await;
        control.stop();
        signals.next().await;
    };
    let exported = tokio::select! {
        exported = bricksink_service::export(options, &control) => exported?,
        () = interrupted => anyhow::bail!("stopped before the export was whole"),
    };
    if exported.guarded_cells > 0 {
        let cells = counted(exported.guarded_cells, "cell");
        tracing::warn!(
            "put a ' before {cells} that a spreadsheet would run as a formula; --allow-formulas does not"
        );
    }
    tracing::info!("exported {}", counted(exported.rows, "row"));
    Ok(Exit::Success)
}

pub(super) async fn edit(options: &EditOptions) -> anyhow::Result<Exit> {
    bricksink_service::edit(options).await?;
    tracing::info!("{} 1 row", if options.delete { "deleted" } else { "changed" });
    Ok(Exit::Success)
}
