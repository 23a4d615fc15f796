//! Disjoint sets, by union and find.

/// A partition of `0..len` into sets, each named by the root of its tree.
#[derive(Clone, Debug, Default)]
pub struct Forest {
    parents: Vec<u32>,
}

impl Forest {
    /// Puts each number in a set of its own.
    pub fn new(len: usize) -> Forest {
        Forest { parents: (0..len as u32).collect() }
    }

    /// Adds the next number, in a set of its own.
    #[inline]
    pub fn grow(&mut self) {
        self.parents.push(self.parents.len() as u32);
    }

    /// The root of a member's set. It halves the way there for the next time.
    #[inline]
    pub fn find(&mut self, mut member: u32) -> u32 {
        let parents = &mut self.parents[..];
        while parents[member as usize] != member {
            parents[member as usize] = parents[parents[member as usize] as usize];
            member = parents[member as usize];
        }
        member
    }

    /// The same with no change, for a caller whose links keep the trees low.
    #[inline]
    pub fn root(&self, mut member: u32) -> u32 {
        while self.parents[member as usize] != member {
            member = self.parents[member as usize];
        }
        member
    }

    /// Makes the set with the root `child` part of the one with the root `parent`.
    #[inline]
    pub fn link(&mut self, child: u32, parent: u32) {
        self.parents[child as usize] = parent;
    }

    /// Joins the sets of two members, under the lower of their roots.
    #[inline]
    pub fn union(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        self.link(a.max(b), a.min(b));
    }

    /// The root of each member's set.
    pub fn into_roots(mut self) -> Vec<u32> {
        for member in 0..self.parents.len() {
            self.parents[member] = self.find(self.parents[member]);
        }
        self.parents
    }
}

/// From the parent of each member, such as what [`Forest::into_roots`] gave.
impl From<Vec<u32>> for Forest {
    fn from(parents: Vec<u32>) -> Forest {
        Forest { parents }
    }
}

#[test]
fn members_lead_to_the_root_that_was_chosen() {
    let mut forest = Forest::new(6);
    forest.union(4, 2);
    forest.union(3, 4);
    forest.link(0, 1);
    forest.link(1, 5);
    assert_eq!((forest.root(0), forest.find(3)), (5, 2));
    assert_eq!(forest.into_roots(), [5, 5, 2, 2, 2, 5]);
}
