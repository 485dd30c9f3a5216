use crate::entry::{Item, Position};
use crate::error::Error;
use crate::scan::Scan;
use crate::spool::Spool;

/// Reads a [`Spool`]'s entries in order. Reading frees nothing: [`Spool::release`] does.
#[derive(Debug)]
pub struct Reader {
    spool: Spool,
    scan: Scan,
}

impl Reader {
    pub(crate) fn new(spool: Spool, scan: Scan) -> Self {
        Self { spool, scan }
    }

    /// The end of the last item read.
    pub fn position(&self) -> Position {
        self.scan.position()
    }

    /// The next item, or `None` if there is none for now. When only unsynced entries are left, it
    /// syncs them first. Damage has been set aside by the time it is returned, and is released
    /// along with the entry before it.
    pub fn read(&mut self) -> Result<Option<Item>, Error> {
        let mut item = self.read_synced()?;
        if item.is_none() {
            self.spool.sync(self.spool.end())?;
            item = self.read_synced()?;
        }
        if let Some(Item::Damage(damage)) = &item {
            self.spool.pass_over(damage);
        }
        Ok(item)
    }

    fn read_synced(&mut self) -> Result<Option<Item>, Error> {
        self.scan.read(self.spool.synced(), |number| self.spool.segment_from(number))
    }
}
