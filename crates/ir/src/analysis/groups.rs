//! Items grouped by a dense key.

/// A list of items for each key in `0..len`, in two flat arrays.
#[derive(Clone, Debug)]
pub struct Groups<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Groups<T> {
    fn default() -> Groups<T> {
        Groups { starts: vec![0], items: Vec::new() }
    }
}

impl<T: Copy> Groups<T> {
    /// Groups `(key, item)` pairs by a counting sort, which keeps each group's items in order.
    pub fn new(len: usize, pairs: &[(u32, T)]) -> Groups<T> {
        Groups::sorting(len, pairs.iter().copied())
    }

    /// As [`Groups::new`], for pairs that are cheaper to make twice than to keep.
    #[inline]
    pub fn sorting(len: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Groups<T> {
        // Each group's entry is one place late, and counts up to the start of the next.
        let mut starts = vec![0u32; len + 1];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 1] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += std::mem::replace(start, total);
        }
        let mut items = pairs.clone().next().map_or(Vec::new(), |(_, any)| vec![any; total as _]);
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        Groups { starts, items }
    }

    /// One group for each list, in order.
    pub fn of_lists(lists: impl Iterator<Item: IntoIterator<Item = T>>) -> Groups<T> {
        let mut groups = Groups::default();
        lists.for_each(|list| groups.push(list));
        groups
    }

    /// Adds a group, under the next key.
    #[inline]
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.starts.push(self.items.len() as u32);
    }

    /// The number of keys.
    pub fn key_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The items of one key.
    #[inline]
    pub fn get(&self, key: u32) -> &[T] {
        &self.items[self.starts[key as usize] as usize..self.starts[key as usize + 1] as usize]
    }

    /// Every group in order, to change in place.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        let mut rest = &mut self.items[..];
        self.starts
            .array_windows()
            .map_while(move |[start, end]| rest.split_off_mut(..(end - start) as usize))
    }

    /// The items of one key, to change in place.
    #[inline]
    pub fn get_mut(&mut self, key: u32) -> &mut [T] {
        &mut self.items[self.starts[key as usize] as usize..self.starts[key as usize + 1] as usize]
    }
}
