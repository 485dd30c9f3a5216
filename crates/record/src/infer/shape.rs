use bricksink_schema::{DataType, Field};

use super::members::Members;
use super::numbers::Numbers;
use crate::convert::Number;

/// An object with more different keys than this holds data in its keys, and is no struct.
const MAX_STRUCT_FIELDS: usize = 1000;
const MAX_COLUMNS: usize = 10_000;

/// The kinds of value, each a bit of `Shape::kinds`.
pub(super) mod kind {
    pub(in crate::infer) const BOOLEAN: u16 = 1;
    pub(in crate::infer) const NUMBER: u16 = 1 << 1;
    pub(in crate::infer) const DATE: u16 = 1 << 2;
    pub(in crate::infer) const WALL_CLOCK: u16 = 1 << 3;
    pub(in crate::infer) const INSTANT: u16 = 1 << 4;
    pub(in crate::infer) const TEXT: u16 = 1 << 5;
    pub(in crate::infer) const BYTES: u16 = 1 << 6;
    pub(super) const LIST: u16 = 1 << 7;
    pub(super) const OBJECT: u16 = 1 << 8;
    pub(super) const MAP: u16 = 1 << 9;
    /// An object that no struct can hold.
    pub(super) const OPAQUE: u16 = 1 << 10;
    pub(super) const NESTED: u16 = LIST | OBJECT | MAP | OPAQUE;
}

/// All the values that were seen at one place in the records.
#[derive(Debug, Clone, Default)]
pub(super) struct Shape {
    pub(super) kinds: u16,
    pub(super) numbers: Numbers,
    /// The type that Arrow input declared, as long as nothing else was seen.
    declared: Declared,
    elements: Option<Box<Shape>>,
    members: Option<Box<Members>>,
    entries: Option<Box<[Shape; 2]>>,
    is_record: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
enum Declared {
    #[default]
    Nothing,
    Always(Box<DataType>),
    Mixed,
}

impl Shape {
    pub(super) fn record() -> Self {
        let members = Some(Box::default());
        Self { kinds: kind::OBJECT, members, is_record: true, ..Self::default() }
    }

    pub(super) fn declared_number(data_type: DataType, numbers: Numbers) -> Self {
        let declared = Declared::Always(data_type.into());
        Self { kinds: kind::NUMBER, numbers, declared, ..Self::default() }
    }

    #[inline]
    pub(super) fn add_number(&mut self, number: &Number<'_>) {
        self.kinds |= kind::NUMBER;
        self.numbers.add(number);
        if !matches!(self.declared, Declared::Mixed) {
            self.declared = Declared::Mixed;
        }
    }

    pub(super) fn add_list(&mut self) -> &mut Self {
        self.kinds |= kind::LIST;
        self.elements.get_or_insert_default()
    }

    pub(super) fn add_map(&mut self) -> &mut [Self; 2] {
        self.kinds |= kind::MAP;
        self.entries.get_or_insert_default()
    }

    /// The members, unless there have been too many to keep.
    pub(super) fn add_object(&mut self) -> Option<&mut Members> {
        self.kinds |= kind::OBJECT;
        (self.kinds & kind::OPAQUE == 0).then(|| &mut **self.members.get_or_insert_default())
    }

    pub(super) fn max_members(&self) -> usize {
        if self.is_record { MAX_COLUMNS } else { MAX_STRUCT_FIELDS }
    }

    /// Forgets the members if there are too many. Returns how many, at any depth.
    pub(super) fn limit_members(&mut self) -> usize {
        let count = self.members().map_or(0, Members::len);
        if count <= self.max_members() && self.kinds & kind::OPAQUE == 0 {
            return 0;
        }
        let forgotten = self.count_members();
        self.kinds |= kind::OPAQUE;
        self.members = None;
        forgotten - self.count_members()
    }

    fn count_members(&self) -> usize {
        let members = self.members().into_iter().flat_map(Members::shapes);
        members.map(|shape| 1 + shape.count_members()).sum::<usize>()
            + self.elements().map_or(0, Self::count_members)
    }

    pub(super) fn members(&self) -> Option<&Members> {
        self.members.as_deref()
    }

    pub(super) fn elements(&self) -> Option<&Self> {
        self.elements.as_deref()
    }

    /// The values of this shape's maps and objects, as a MAP column would take them.
    pub(super) fn map_values(&self) -> Self {
        let members = self.members().into_iter().flat_map(Members::shapes);
        Self::union(members.chain(self.entries.iter().map(|entries| &entries[1])))
    }

    pub(super) fn union<'a>(shapes: impl Iterator<Item = &'a Self>) -> Self {
        let mut union = Self::default();
        shapes.for_each(|shape| union.merge(shape.clone()));
        union
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.kinds |= other.kinds;
        self.numbers.merge(other.numbers);
        if self.declared == Declared::Nothing {
            self.declared = other.declared;
        } else if other.declared != Declared::Nothing && other.declared != self.declared {
            self.declared = Declared::Mixed;
        }
        if let Some(elements) = other.elements {
            self.add_list().merge(*elements);
        }
        if let Some(entries) = other.entries {
            self.add_map().iter_mut().zip(*entries).for_each(|(own, other)| own.merge(other));
        }
        if let Some(members) = other.members
            && let Some(own) = self.add_object()
        {
            own.merge(*members);
        }
        self.limit_members();
    }

    pub(super) fn data_type(&self) -> DataType {
        const DATE_OR_WALL_CLOCK: u16 = kind::DATE | kind::WALL_CLOCK;
        match (self.kinds, self) {
            (kind::BOOLEAN, _) => DataType::Boolean,
            (kind::NUMBER, Self { declared: Declared::Always(declared), .. }) => {
                (**declared).clone()
            }
            (kind::NUMBER, _) => self.numbers.data_type(),
            (kind::DATE, _) => DataType::Date,
            (kind::WALL_CLOCK | DATE_OR_WALL_CLOCK, _) => DataType::TimestampNtz,
            (kind::INSTANT, _) => DataType::Timestamp,
            (kind::LIST, Self { elements: Some(elements), .. }) => {
                DataType::array(elements.data_type())
            }
            (kind::MAP, Self { entries: Some(entries), .. }) => {
                DataType::map(entries[0].data_type(), entries[1].data_type())
            }
            (kind::OBJECT, Self { members: Some(members), .. }) => {
                let groups = members.groups();
                if groups.is_empty() || groups.iter().any(|group| group.clashes) {
                    return DataType::Variant;
                }
                let fields = groups.iter().map(|it| Field::new(it.name(), it.shape().data_type()));
                DataType::Struct(fields.collect())
            }
            (kinds, _) if kinds & kind::NESTED != 0 => DataType::Variant,
            (kinds, _) if kinds & kind::BYTES != 0 => DataType::Binary,
            _ => DataType::String,
        }
    }
}
