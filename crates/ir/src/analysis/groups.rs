//! Items grouped by a dense key.

/// A list of items for each key in `0..len`, in two flat arrays.
#[derive(Clone, Debug)]
pub struct Groups<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Groups `(key, item)` pairs by a counting sort, which keeps each group's items in order.
    pub fn new(len: usize, pairs: &[(u32, T)]) -> Groups<T> {
        let mut starts = vec![0u32; len + 1];
        for &(key, _) in pairs {
            starts[key as usize] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = pairs.first().map_or(Vec::new(), |&(_, any)| vec![any; pairs.len()]);
        for &(key, item) in pairs.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Groups { starts, items }
    }

    /// The items of one key.
    #[inline]
    pub fn get(&self, key: u32) -> &[T] {
        &self.items[self.starts[key as usize] as usize..self.starts[key as usize + 1] as usize]
    }

    /// The items of one key, to change in place.
    #[inline]
    pub fn get_mut(&mut self, key: u32) -> &mut [T] {
        &mut self.items[self.starts[key as usize] as usize..self.starts[key as usize + 1] as usize]
    }
}
