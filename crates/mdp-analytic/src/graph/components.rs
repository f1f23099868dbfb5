const UNSEEN: u32 = u32::MAX;

/// Strongly connected components, numbered so that no edge leads to a higher one.
///
/// ```
/// let edges = [vec![1], vec![0, 2], vec![]];
/// let components = mdp_analytic::graph::Components::new(3, |state| &edges[state]);
/// assert_eq!([0, 1, 2].map(|state| components.of(state)), [1, 1, 0]);
/// ```
#[derive(Clone, Debug)]
pub struct Components {
    of_state: Vec<u32>,
    members: Vec<u32>,
    starts: Vec<u32>,
}

impl Components {
    /// Finds them by the path-based method of Gabow (2000).
    pub fn new<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> Self {
        const DONE: u32 = UNSEEN - 1;
        let mut found = Self { of_state: vec![0; count], members: Vec::with_capacity(count), starts: vec![0] };
        // A state's place on `open` while its component is unfinished.
        let mut places = vec![UNSEEN; count];
        let (mut open, mut boundaries) = (Vec::<u32>::new(), Vec::<u32>::new());
        let mut path: Vec<(u32, &[u32])> = Vec::new();
        for root in 0..count as u32 {
            let mut entering = (places[root as usize] == UNSEEN).then_some(root);
            loop {
                if let Some(state) = entering.take() {
                    places[state as usize] = open.len() as u32;
                    boundaries.push(open.len() as u32);
                    open.push(state);
                    path.push((state, successors(state as usize)));
                }
                let Some((state, rest)) = path.last_mut() else { break };
                let (mut lowest, mut edges) = (DONE, rest.iter());
                for &next in edges.by_ref() {
                    if places[next as usize] == UNSEEN {
                        entering = Some(next);
                        break;
                    }
                    lowest = lowest.min(places[next as usize]);
                }
                *rest = edges.as_slice();
                while boundaries.pop_if(|boundary| *boundary > lowest).is_some() {}
                if entering.is_none() {
                    let place = places[*state as usize];
                    path.pop();
                    if boundaries.pop_if(|boundary| *boundary == place).is_some() {
                        for member in open.drain(place as usize..) {
                            places[member as usize] = DONE;
                            found.of_state[member as usize] = found.starts.len() as u32 - 1;
                            found.members.push(member);
                        }
                        found.starts.push(found.members.len() as u32);
                    }
                }
            }
        }
        found
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The component of a state.
    #[inline]
    pub fn of(&self, state: usize) -> usize {
        self.of_state[state] as usize
    }

    /// The states of a component.
    #[inline]
    pub fn members(&self, component: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        let range = self.starts[component] as usize..self.starts[component + 1] as usize;
        self.members[range].iter().map(|&state| state as usize)
    }
}
