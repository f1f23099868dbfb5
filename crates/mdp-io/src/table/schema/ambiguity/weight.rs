//! An edge list in which no transition repeats, so that a column of numbers could be its weights or probabilities.

use std::ops::ControlFlow;

use foldhash::HashSet;
use mdp_core::Next;

use super::{CellType, Check, Observation, Plan};
use crate::{
    IoError, Role, quoted,
    table::schema::{Preview, Schema, role::Hint},
};

pub(super) fn plan(plan: &mut Plan, schema: &Schema, preview: &Preview) {
    if !schema.is_unweighted_edge_list() {
        return;
    }
    let could_be_weight = |&column: &usize| {
        !matches!(schema.get_hint(column), Some(Hint::Time | Hint::Subject))
            && !matches!(Role::of_header(&schema.headers[column]), Some(Role::Step | Role::Episode | Role::Reward))
            && preview.holds_non_negative_numbers(schema, column)
    };
    let columns: Vec<usize> = schema.list_unassigned().into_iter().filter(could_be_weight).collect();
    if let Some(&first) = columns.first() {
        plan.add(Role::Weight, Some(first), CellType::Unread, RepeatCheck { columns, transitions: HashSet::default() });
    }
}

struct RepeatCheck {
    columns: Vec<usize>,
    transitions: HashSet<(u32, u32, Next)>,
}

impl Check for RepeatCheck {
    fn observe(&mut self, observation: &Observation) -> ControlFlow<()> {
        let mut samples = observation.rows.samples();
        let are_distinct = samples.all(|sample| self.transitions.insert((sample.state, sample.action, sample.next)));
        if are_distinct { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn report(&self, schema: &Schema) -> Option<IoError> {
        let headers: Vec<String> = self.columns.iter().map(|&column| quoted(schema.headers[column].trim())).collect();
        let [as_weight, as_probability] = [Role::Weight, Role::Probability].map(|role| match self.columns[..] {
            [only] => schema.format_option(role, only),
            _ => format!("--column {role}=NAME"),
        });
        Some(IoError::content(format!(
            "no transition repeats, so the column {} could hold counts or probabilities; pass {as_weight} or \
             {as_probability} to use it, or --column weight= if each row is one observation",
            headers.join(" or ")
        )))
    }
}
