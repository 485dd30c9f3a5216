//! Finds column types that hold every value of an input unchanged.

mod additions;
mod arrow;
mod members;
mod numbers;
mod observe;
mod shape;

use bricksink_schema::{Field, Schema};

use self::observe::Observer;
use self::shape::Shape;
use crate::{DecodeOptions, Error, ErrorKind, Layout, Records, Result, Rules};

/// What the records seen so far need of a table.
///
/// Give each thread one, let it [`observe`](Self::observe) any of the blocks, and
/// [`merge`](Self::merge) them: the outcome does not depend on who saw which block.
#[derive(Debug, Clone)]
pub struct Inference {
    record: Shape,
    observer: Observer,
}

/// A column, or a field of a struct, that a table lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Addition {
    /// The struct that gains the field, as `ALTER TABLE` names it: `items`, `element` is the
    /// struct in the array `items`. Empty for a column.
    pub parent: Vec<String>,
    /// The new field, which is nullable.
    pub field: Field,
}

impl Inference {
    /// An inference that has seen nothing. The records must later be decoded by the same rules.
    ///
    /// # Errors
    ///
    /// The rules are not [valid](Rules::validate).
    pub fn new(rules: &Rules) -> Result<Self> {
        rules.validate()?;
        Ok(Self { record: Shape::record(), observer: Observer::new(rules)? })
    }

    /// Takes in a block, apart from its malformed records. `block` numbers the blocks in the
    /// order of the input, so that columns come in the order in which their fields first did.
    ///
    /// # Errors
    ///
    /// The records have more fields than a table can have.
    pub fn observe(&mut self, layout: &Layout, records: &Records, block: u64) -> Result<()> {
        self.observer.block(&mut self.record, layout, records, block);
        self.check_size()
    }

    /// Takes in all that another inference has seen.
    ///
    /// # Errors
    ///
    /// The records have more fields than a table can have.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.record.merge(other.record);
        self.check_size()
    }

    /// The columns of a new table, all nullable. A mapped column has the type of its field,
    /// which gets no column of its own; nor do the marker and the fields that are left out.
    ///
    /// # Errors
    ///
    /// A record has two fields whose names differ only in case.
    pub fn columns(&self, options: &DecodeOptions) -> Result<Vec<Field>> {
        Ok(self.find(&[], options)?.into_iter().map(|addition| addition.field).collect())
    }

    /// What `table` must gain for no field to be left out. Its columns keep their types.
    ///
    /// # Errors
    ///
    /// A record has two fields whose names differ only in case.
    pub fn additions(&self, table: &Schema, options: &DecodeOptions) -> Result<Vec<Addition>> {
        self.find(table.fields(), options)
    }

    fn find(&self, table: &[Field], options: &DecodeOptions) -> Result<Vec<Addition>> {
        additions::find(&self.record, table, options)
    }

    fn check_size(&self) -> Result<()> {
        if self.record.members().is_some() && !self.observer.is_exhausted() {
            return Ok(());
        }
        let message = "the records have too many different fields to infer a table from; give its \
                       columns with --columns or --schema";
        Err(Error::new(ErrorKind::TooLarge, message))
    }
}
