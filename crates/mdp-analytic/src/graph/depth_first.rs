//! A depth-first search that counts the cycles that it meets, and may be broken off.

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Waiting,
    Open,
    /// Left, or open and counted as a restart.
    Settled,
}

pub(super) struct DepthFirst<'a, F> {
    successors: F,
    marks: Vec<Mark>,
    path: Vec<(u32, std::slice::Iter<'a, u32>)>,
    /// The states as the search has left them.
    pub(super) order: Vec<u32>,
    /// How many states a later one on the path has led back to. Without them the graph has no cycle but waits.
    pub(super) restarts: usize,
    pub(super) deepest: usize,
}

impl<'a, F: Fn(usize) -> &'a [u32]> DepthFirst<'a, F> {
    pub(super) fn new(count: usize, successors: F) -> Self {
        let marks = vec![Mark::Waiting; count];
        Self { successors, marks, path: Vec::new(), order: Vec::new(), restarts: 0, deepest: 0 }
    }

    pub(super) fn depth(&self) -> usize {
        self.path.len()
    }

    /// Visits the waiting states that `root` reaches while it `may_go_on`, and returns whether that was all of them.
    #[inline(always)]
    pub(super) fn from(&mut self, root: usize, may_go_on: impl Fn(&Self) -> bool) -> bool {
        if self.marks[root] == Mark::Waiting {
            self.enter(root as u32);
        }
        'path: while may_go_on(self) {
            let Some((state, rest)) = self.path.last_mut() else { return true };
            for &next in rest {
                match self.marks[next as usize] {
                    Mark::Waiting => {
                        self.enter(next);
                        continue 'path;
                    }
                    Mark::Open if next != *state => {
                        (self.marks[next as usize], self.restarts) = (Mark::Settled, self.restarts + 1);
                    }
                    _ => {}
                }
            }
            self.marks[*state as usize] = Mark::Settled;
            self.order.push(*state);
            self.path.pop();
        }
        false
    }

    #[inline(always)]
    fn enter(&mut self, state: u32) {
        self.marks[state as usize] = Mark::Open;
        self.path.push((state, (self.successors)(state as usize).iter()));
        self.deepest = self.deepest.max(self.path.len());
    }
}
