use serde::{Deserialize, Serialize};

/// The names of a model's states or actions, by number.
///
/// ```
/// let labels: mdp_core::Labels = ["home", "basket"].into_iter().collect();
/// assert_eq!(labels.get(1), "basket");
/// assert_eq!(labels.position("home"), Some(0));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Labels {
    text: String,
    ends: Vec<usize>,
}

impl Labels {
    /// The labels `0`, `1`, … below `count`.
    pub fn numbered(count: usize) -> Self {
        let mut labels = Self::default();
        for number in 0..count {
            labels.text.push_str(itoa::Buffer::new().format(number));
            labels.ends.push(labels.text.len());
        }
        labels
    }

    /// Adds a label after the others.
    pub fn push(&mut self, label: &str) {
        self.text.push_str(label);
        self.ends.push(self.text.len());
    }

    /// The label of `index`, which must be in range.
    #[inline]
    pub fn get(&self, index: usize) -> &str {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.text[start..self.ends[index]]
    }

    /// Finds a label by linear search.
    pub fn position(&self, label: &str) -> Option<usize> {
        self.iter().position(|other| other == label)
    }

    /// The labels in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// How many labels there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Labels {
    fn from_iter<I: IntoIterator<Item = S>>(labels: I) -> Self {
        let mut all = Self::default();
        labels.into_iter().for_each(|label| all.push(label.as_ref()));
        all
    }
}

impl From<Vec<String>> for Labels {
    fn from(labels: Vec<String>) -> Self {
        labels.into_iter().collect()
    }
}

impl From<Labels> for Vec<String> {
    fn from(labels: Labels) -> Self {
        labels.iter().map(str::to_owned).collect()
    }
}
