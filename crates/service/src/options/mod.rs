//! Every setting, declared once. A flag, a `BRICKSINK_*` variable and a config key share its name.

mod connection;
mod delivery;
mod input;
pub(crate) mod parse;
mod state;
mod table;
mod zerobus;

pub use self::connection::{ConnectionOptions, PartialName, SchemaName};
pub use self::delivery::{BatchOptions, DeliveryOptions, RunOptions};
pub use self::input::{ConversionOptions, InputOptions};
pub use self::parse::duration as parse_duration;
pub use self::state::{LetterOptions, PipelineSelection, StateOptions};
pub(crate) use self::table::read_text;
pub use self::table::{ChangeOptions, CopyRouteOptions, MappingOptions, SchemaOptions};
pub use self::zerobus::{Route, ZerobusOptions};
