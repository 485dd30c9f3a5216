use foldhash::HashMap;

use super::shape::Shape;
use crate::decode::fold_name;

/// The fields that objects at one place have had, one for each spelling.
#[derive(Debug, Clone, Default)]
pub(super) struct Members {
    members: Vec<Member>,
    by_name: HashMap<String, usize>,
    by_folded_name: HashMap<String, usize>,
    /// Counts the objects, to notice two spellings of a name in one of them.
    object: u64,
    /// Where the next field is likely to be.
    expected: usize,
}

#[derive(Debug, Clone)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) shape: Shape,
    first_seen: Order,
    /// The member with the first spelling of this name, which keeps the two fields below.
    leader: usize,
    /// The latest object with a spelling of the name, and the member that it was.
    last_seen: (u64, usize),
    clashes: bool,
}

/// The block, and a count within it.
pub(super) type Order = (u64, u64);

/// The spellings of one name, in the order in which they came. One column takes them all.
pub(super) struct Group<'a> {
    pub(super) spellings: Vec<&'a Member>,
    /// Whether one object had two of them.
    pub(super) clashes: bool,
}

impl Members {
    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.members.iter().map(|member| &member.shape)
    }

    pub(super) fn begin_object(&mut self) {
        self.object += 1;
        self.expected = 0;
    }

    /// Notes that the current object has this field.
    #[inline]
    pub(super) fn add(&mut self, name: &str, order: Order) -> &mut Shape {
        let index = match self.members.get(self.expected) {
            Some(member) if member.name == name => self.expected,
            _ => self.find_or_insert(name, order),
        };
        self.expected = index + 1;
        let leader = self.members[index].leader;
        let leader = &mut self.members[leader];
        leader.clashes |= leader.last_seen.0 == self.object && leader.last_seen.1 != index;
        leader.last_seen = (self.object, index);
        let member = &mut self.members[index];
        member.first_seen = member.first_seen.min(order);
        &mut member.shape
    }

    pub(super) fn merge(&mut self, other: Self) {
        for member in other.members {
            let index = self.find_or_insert(&member.name, member.first_seen);
            let own = &mut self.members[index];
            own.first_seen = own.first_seen.min(member.first_seen);
            own.shape.merge(member.shape);
            let leader = own.leader;
            self.members[leader].clashes |= member.clashes;
        }
    }

    pub(super) fn groups(&self) -> Vec<Group<'_>> {
        let mut members: Vec<_> = self.members.iter().collect();
        members.sort_by_key(|member| (member.first_seen, &member.name));
        let (mut groups, mut places) = (Vec::new(), HashMap::default());
        for member in members {
            let place = *places.entry(member.leader).or_insert(groups.len());
            if place == groups.len() {
                let clashes = self.members[member.leader].clashes;
                groups.push(Group { spellings: Vec::new(), clashes });
            }
            groups[place].spellings.push(member);
        }
        groups
    }

    /// The values of the field that a column of this name would take.
    pub(super) fn get(&self, name: &str) -> Option<Shape> {
        let leader = *self.by_folded_name.get(&fold_name(name))?;
        match self.by_name.get(name) {
            Some(&exact) if self.members[leader].clashes => Some(self.members[exact].shape.clone()),
            _ => {
                let spellings = self.members.iter().filter(|member| member.leader == leader);
                Some(Shape::union(spellings.map(|member| &member.shape)))
            }
        }
    }

    fn find_or_insert(&mut self, name: &str, first_seen: Order) -> usize {
        if let Some(&index) = self.by_name.get(name) {
            return index;
        }
        let index = self.members.len();
        self.by_name.insert(name.to_owned(), index);
        self.members.push(Member {
            name: name.to_owned(),
            shape: Shape::default(),
            first_seen,
            leader: *self.by_folded_name.entry(fold_name(name)).or_insert(index),
            last_seen: (0, index),
            clashes: false,
        });
        index
    }
}

impl Group<'_> {
    pub(super) fn name(&self) -> String {
        match self.spellings[0].name.trim() {
            "" => fold_name(""),
            name => name.to_owned(),
        }
    }

    pub(super) fn shape(&self) -> Shape {
        Shape::union(self.spellings.iter().map(|member| &member.shape))
    }
}
